"""Changes to an XML part that leave every other byte of it as it is."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple
from xml.sax.saxutils import quoteattr

from orchestra.errors import InputError
from orchestra.sheets.xlsx.package import MAX_DEPTH, Package, new_parser, reading

TAG = re.compile(rb"""<[^>"']*+(?:(?:"[^"]*+"|'[^']*+')[^>"']*+)*+>""")


class Edit(NamedTuple):
    """Replaces the bytes from `start` up to `end`."""

    start: int
    end: int
    text: str


class Tag(NamedTuple):
    """An opening or a closing tag, and its place in the part's bytes. `<c/>` both opens and closes."""

    name: str
    prefix: str  # such as "x:"
    attributes: dict[str, str]
    parent: str
    start: int
    end: int
    opens: bool
    closes: bool

    def with_attributes(self, changes: Mapping[str, str]) -> Edit:
        opening = markup(self.prefix + self.name, {**self.attributes, **changes})
        return Edit(self.start, self.end, opening if self.closes else opening.removesuffix("/>") + ">")

    def appending(self, content: str) -> Edit:
        """Puts `content` last in the element that this tag closes."""
        if self.opens:
            return Edit(self.end - len("/>"), self.end, f">{content}</{self.prefix}{self.name}>")
        return Edit(self.start, self.start, content)


def markup(name: str, attributes: Mapping[str, str | None], content: str = "") -> str:
    opening = "".join([name, *(f" {key}={quoteattr(text)}" for key, text in attributes.items() if text is not None)])
    return f"<{opening}>{content}</{name}>" if content else f"<{opening}/>"


def tags(package: Package, part: str, names: Collection[str]) -> Iterator[Tag]:
    """The tags with one of `names`, whatever their prefix, as a stream."""
    parser = new_parser()
    window, found = bytearray(), list[Tag]()
    path = [("", False)]  # each open element's name, and whether its tag closed it too
    offset = latest = 0  # where the window starts in the part, and where the last tag did

    def note(qualified: str, attributes: dict[str, str], *, opens: bool) -> bool:
        nonlocal latest
        latest, name = parser.CurrentByteIndex, qualified.rpartition(":")[2]
        if name not in names:
            return False
        match = TAG.match(window, latest - offset)
        assert match
        closes = not opens or match[0].endswith(b"/>")
        prefix = qualified.removesuffix(name)
        found.append(Tag(name, prefix, attributes, path[-1][0], latest, offset + match.end(), opens, closes))
        return closes

    def start(qualified: str, attributes: dict[str, str]) -> None:
        if len(path) > MAX_DEPTH:
            raise ValueError(f"its XML is nested more than {MAX_DEPTH} deep")
        path.append((qualified.rpartition(":")[2], note(qualified, attributes, opens=True)))

    def end(qualified: str) -> None:
        if not path.pop()[1]:
            note(qualified, {}, opens=False)

    parser.StartElementHandler, parser.EndElementHandler = start, end
    with reading(package.name):
        for chunk in package.chunks(part):
            if b"\0" in chunk:
                raise InputError(f"{package.name} holds XML that is not UTF-8; open the workbook and save it")
            del window[: latest - offset]
            offset = latest
            window += chunk
            parser.Parse(chunk)
            yield from found
            found.clear()
        parser.Parse(b"", True)
        yield from found


def spliced(chunks: Iterable[bytes], edits: Iterable[Edit]) -> Iterator[bytes]:
    """Insertions at one place keep their order."""
    waiting = sorted(edits, key=lambda edit: (edit.start, edit.end))[::-1]
    offset = done = 0
    for chunk in chunks:
        while waiting and waiting[-1].start < offset + len(chunk):
            edit = waiting.pop()
            yield chunk[max(done - offset, 0) : edit.start - offset]
            yield edit.text.encode("ascii", "xmlcharrefreplace")  # right in whichever encoding the part declares
            done = edit.end
        yield chunk[max(done - offset, 0) :]
        offset += len(chunk)

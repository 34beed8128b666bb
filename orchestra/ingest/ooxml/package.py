"""The zip of XML parts that a Word or PowerPoint file is."""

from __future__ import annotations

import posixpath
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element, TreeBuilder, XMLParser

from orchestra.errors import InputError
from orchestra.ingest.document import one_line

MAX_UNPACKED_MB = 50
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"


class Link(NamedTuple):
    kind: str  # "styles", "slide", "hyperlink"
    target: str  # the name of a part, or an address


class Package:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._entries = {entry.filename.replace("\\", "/").lower(): entry for entry in archive.infolist()}
        self._parts: dict[str, Part] = {}
        self._unpacked = 0

    def main(self, usual_name: str) -> Part:
        names = (link.target for link in self.links("").values() if link.kind == "officeDocument")
        return self.part(next(names, usual_name))

    def has(self, name: str) -> bool:
        return name.lower() in self._entries

    def part(self, name: str) -> Part:
        if name not in self._parts:
            self._parts[name] = Part(self, self._parsed(name), self.links(name))
        return self._parts[name]

    def links(self, name: str) -> dict[str, Link]:
        folder, file = posixpath.split(name)
        listing = posixpath.join(folder, "_rels", f"{file}.rels")
        links = {}
        for link in self._parsed(listing) if self.has(listing) else ():
            target = link.get("Target", "")
            if link.get("TargetMode") != "External":
                target = posixpath.normpath(posixpath.join("/", folder, unquote(target))).lstrip("/")
            links[link.get("Id", "")] = Link(link.get("Type", "").rpartition("/")[2], target)
        return links

    def _parsed(self, name: str) -> Element:
        if not self.has(name):
            raise ValueError(f"it lacks {name}")
        entry = self._entries[name.lower()]
        self._unpacked += entry.file_size
        if self._unpacked > MAX_UNPACKED_MB * 1_000_000:
            raise InputError(f"its text unpacks to more than {MAX_UNPACKED_MB} MB; split it")
        parser = XMLParser(target=_WithoutEntities())
        with self._archive.open(entry) as stream:
            parser.feed(stream.read(entry.file_size))
        root: Element = parser.close()
        _simplify(root)
        return root


class Part(NamedTuple):
    package: Package
    root: Element
    links: dict[str, Link]

    def linked(self, id: str | None) -> Part | None:
        link = self.links.get(id or "")
        return self.package.part(link.target) if link and self.package.has(link.target) else None

    def all(self, kind: str) -> list[Part]:
        return [part for id, link in self.links.items() if link.kind == kind and (part := self.linked(id))]

    def root_of(self, kind: str) -> Element:
        return next((part.root for part in self.all(kind)), Element(kind))

    def with_address(self, text: str, id: str | None) -> str:
        link = self.links.get(id or "")
        return with_address(text, link.target) if link else text


@contextmanager
def opened(path: Path, kind: str) -> Iterator[Package]:
    with path.open("rb") as file:
        if file.read(len(_COMPOUND_FILE)) == _COMPOUND_FILE:
            raise InputError(f"it needs a password, or is in the old {kind} format; save a plain {path.suffix} copy")
        try:
            with zipfile.ZipFile(file) as archive:
                yield Package(archive)
        except (InputError, RecursionError, MemoryError):
            raise
        except Exception as error:  # a damaged file raises whatever the parser trips over
            raise InputError(f"not a readable {kind} file: {one_line(str(error))[:200]}") from error


class _WithoutEntities(TreeBuilder):
    def doctype(self, *declaration: str | None) -> None:
        raise ValueError("its XML declares a document type")


def _simplify(root: Element) -> None:
    """Drops the namespaces, in which the strict and the usual format differ, and the second copy of what has two."""
    for node in root.iter():
        node.tag = node.tag.rpartition("}")[2]
        if node.attrib:
            node.attrib = {
                ("r:" if "/relationships}" in name else "") + name.rpartition("}")[2]: value
                for name, value in node.attrib.items()
            }
        if node.tag == "AlternateContent":
            del node[1:]


def value(node: Element | None, path: str, default: str = "") -> str:
    found = None if node is None else node.find(path)
    return default if found is None else found.get("val", default)


def is_on(node: Element | None) -> bool:
    return node is not None and node.get("val") not in ("0", "false", "off")


def integer(text: str | None, default: int = 0) -> int:
    try:
        return int(text or "")
    except ValueError:
        return default


def within(parent: Element, *tags: str) -> Iterator[Element]:
    """The outermost elements with these tags, whatever wraps them."""
    for child in parent:
        if child.tag in tags:
            yield child
        else:
            yield from within(child, *tags)


def with_address(text: str, address: str) -> str:
    address = address.removeprefix("mailto:")
    on_the_web = address.startswith(("http://", "https://")) or "@" in address
    return f"{text} ({address})" if text.strip() and on_the_web and address.rstrip("/") not in text else text


def counted(losses: Counter[str]) -> str:
    return ", ".join(f"{count} {name}{'s' * (count > 1)}" for name, count in losses.items() if count)

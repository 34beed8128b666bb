"""The zip archive of a workbook: its parts, how they refer to each other, and their XML as a stream."""

from __future__ import annotations

import lzma
import posixpath
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from orchestra.errors import InputError
from orchestra.schemas.config_files import MissingFileError

MAX_UNPACKED_MB = 512
MAX_DEPTH = 100
MAX_ELEMENTS = 500_000  # in one row, string or table of styles, which is held whole
CHUNK = 2**16
OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"  # both .xls and an encrypted .xlsx start so
ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError),
    *(expat.ExpatError, ValueError, LookupError, OverflowError),
)


class Link(NamedTuple):
    kind: str  # the last word of the relationship's type, which strict and transitional files share
    part: str


class Package:
    def __init__(self, archive: zipfile.ZipFile, name: str) -> None:
        self.archive = archive
        self.name = name
        self._members = {_key(member.filename): member for member in archive.infolist()}

    def member(self, part: str) -> zipfile.ZipInfo:
        if _key(part) not in self._members:
            raise damaged(self.name, f"it lacks {part}")
        return self._members[_key(part)]

    def has(self, part: str) -> bool:
        return _key(part) in self._members

    def links(self, part: str) -> dict[str, Link]:
        """The parts that `part` refers to, by the relationship's id. The package itself is the part ""."""
        folder, file = posixpath.split(part)
        return {
            link.get("Id", ""): Link(
                link.get("Type", "").rpartition("/")[2],
                posixpath.normpath(posixpath.join("/", folder, link.get("Target", "").replace("\\", "/"))).lstrip("/"),
            )
            for link in self.elements(posixpath.join(folder, "_rels", f"{file}.rels"), {"Relationship"})
        }

    def chunks(self, part: str | zipfile.ZipInfo) -> Iterator[bytes]:
        member = self.member(part) if isinstance(part, str) else part
        with reading(self.name), self.archive.open(member) as file:
            while chunk := file.read(CHUNK):
                yield chunk

    def elements(self, part: str, tags: Collection[str]) -> Iterator[Element]:
        """Each outermost element with one of `tags`, whole. Tags lose their prefix, so no namespace matters."""
        collector = _Collector(tags)
        with reading(self.name):
            for chunk in self.chunks(part):
                collector.parser.Parse(chunk)
                yield from collector.found
                collector.found.clear()
            collector.parser.Parse(b"", True)
            yield from collector.found


@contextmanager
def open_package(path: Path, name: str) -> Iterator[Package]:
    try:
        file = path.open("rb")
    except FileNotFoundError:
        raise MissingFileError(f"{name}: no such file") from None
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None
    with file:
        if file.read(len(OLE_SIGNATURE)) == OLE_SIGNATURE:
            raise InputError(f"{name} has a password, or is an old .xls; save it as .xlsx with no password")
        with reading(name):
            archive = zipfile.ZipFile(file)
        with archive:
            if any(member.flag_bits & 1 for member in archive.infolist()):
                raise InputError(f"{name} has a password; save it as .xlsx with no password")
            # zipfile never unpacks more than the size that a member declares.
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_MB * 2**20:
                raise InputError(f"{name} unpacks to more than {MAX_UNPACKED_MB} MB; split it")
            yield Package(archive, name)


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Turns what a broken archive, broken XML or a senseless value raises into an InputError."""
    try:
        yield
    except InputError:
        raise
    except (*DAMAGE, OSError) as error:
        raise damaged(name, str(error)) from None


def damaged(name: str, cause: str) -> InputError:
    return InputError(f"{name} is damaged, or is not an .xlsx workbook ({cause[:200]})")


def new_parser() -> expat.XMLParserType:
    def refuse(*_: object) -> None:
        raise ValueError("its XML has a DOCTYPE, which could declare entities")

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartDoctypeDeclHandler = refuse
    return parser


def is_on(value: str | None) -> bool:
    return value in ("1", "true")


def unescaped(text: str) -> str:
    """Text with each `_x000D_` as its character. A pair of them may be the halves of one."""
    if "_x" not in text:
        return text
    text = ESCAPE.sub(lambda match: chr(int(match[1], 16)), text)
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class _Collector:
    def __init__(self, tags: Collection[str]) -> None:
        self.found: list[Element] = []
        self.parser = new_parser()
        self.parser.StartElementHandler = self._start
        self.parser.EndElementHandler = self._end
        self._tags = tags
        self._builder: TreeBuilder | None = None
        self._depth = self._top = self._size = 0

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise ValueError(f"its XML is nested more than {MAX_DEPTH} deep")
        tag = name.rpartition(":")[2]
        if self._builder is None:
            if tag not in self._tags:
                return
            self._builder, self._top, self._size = TreeBuilder(), self._depth, 0
            self.parser.CharacterDataHandler = self._builder.data
        self._size += 1
        if self._size > MAX_ELEMENTS:
            raise ValueError(f"an element of its XML has more than {MAX_ELEMENTS:,} others in it")
        self._builder.start(tag, attributes)

    def _end(self, name: str) -> None:
        if self._builder is not None:
            element = self._builder.end(name.rpartition(":")[2])
            if self._depth == self._top:
                self.found.append(element)
                self._builder = self.parser.CharacterDataHandler = None
        self._depth -= 1


def _key(part: str) -> str:
    return unquote(part).replace("\\", "/").lstrip("/").casefold()

"""Whatever is given as SCENARIO: documents are ingested on the spot."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from pathlib import Path

from orchestra.config_files import FORMATS
from orchestra.scenario.loading import NAMES, read_scenario
from orchestra.scenario.model import Scenario

log = logging.getLogger(__name__)


def load_scenario(name: str | Path) -> Scenario:
    """A bundled scenario; `none`; a .json, .yaml or .yml file; or a folder or a document, which is ingested.

    An unknown name is a KeyError; see `Scenario.from_file` for a file's errors.
    """
    return open_scenario(name)


def open_scenario(name: str | Path, leave_out: Iterable[Path] = ()) -> Scenario:
    """`leave_out` are a command's other files. In the folder, its questions or results would pass for evidence."""
    path = Path(name)
    if name in NAMES or not name or not (path.is_dir() or _is_document(path)):
        return read_scenario(name)

    from orchestra.ingest.building import build_scenario
    from orchestra.ingest.document import Options
    from orchestra.ingest.files import find_files

    others = {other.resolve() for other in leave_out} if path.is_dir() else set()
    files = [file for file in find_files([path]) if file.problem or file.path.resolve() not in others]
    title = path.resolve().stem.encode(errors="replace").decode().strip() or "documents"
    return build_scenario(title, files, Options(None, None), lambda file, why: log.warning("skipped %s: %s", file, why))


def _is_document(path: Path) -> bool:
    if path.suffix.lower() in ("", *FORMATS):
        return False  # without loading the readers
    from orchestra.ingest.building import is_readable

    return is_readable(path)

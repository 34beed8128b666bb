"""Whatever is given as SCENARIO: a bundled name, a scenario file, or documents, which are ingested on the spot."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from importlib import import_module
from importlib.resources import files
from pathlib import Path

from orchestra.errors import InputError
from orchestra.ingest.formats import is_readable
from orchestra.schemas.config_files import spelling_hint
from orchestra.schemas.scenario import Scenario

log = logging.getLogger(__name__)


BUNDLED = ("sprint_coaching", "clinical_anatomy", "support_kb", "freight_desk")
NO_KNOWLEDGE = "none"
NAMES = (*BUNDLED, NO_KNOWLEDGE)


class UnknownScenarioError(InputError, KeyError):
    """A name is neither a bundled scenario nor a path."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would put the message in quotes


def list_scenarios() -> list[str]:
    """The names of the bundled scenarios."""
    return list(BUNDLED)


def load_scenario(name: str | Path) -> Scenario:
    """A bundled scenario; `none`; a .json, .yaml or .yml file; or a folder or a document, which is ingested.

    An unknown name is a KeyError; see `Scenario.from_file` for a file's errors.
    """
    return open_scenario(name)


def open_scenario(name: str | Path, leave_out: Iterable[Path] = ()) -> Scenario:
    """`leave_out` are a command's other files. In the folder, its questions or results would pass for evidence."""
    path = Path(name)
    if name in NAMES or not name or not (path.is_dir() or is_readable(path)):
        return _read_scenario(name)

    from orchestra.ingest.building import build_scenario
    from orchestra.ingest.cache import open_cache
    from orchestra.ingest.document import Options
    from orchestra.ingest.embedding import with_embedder
    from orchestra.ingest.files import find_files

    own = [other for other in leave_out if other.exists()]
    if not path.is_dir() and path.suffix.lower() == ".xlsx" and path.exists():
        if any(map(path.samefile, own)):
            raise InputError(
                f"{path} is also given as SCENARIO, which comes first and names the documents to answer from"
            )
        log.warning("the workbook %s is the SCENARIO, so its cells are the only evidence", path)
    others = {other.resolve() for other in own} if path.is_dir() else set()
    found = [file for file in find_files([path]) if file.problem or file.path.resolve() not in others]
    title = path.resolve().stem.encode(errors="replace").decode().strip() or "documents"
    scenario = build_scenario(title, found, Options(), _skip, cache=open_cache([path]), own=own)
    return with_embedder(scenario, None, log.warning)


def _skip(path: Path, reason: str) -> None:
    log.warning("skipped %s: %s", path, reason)


def _read_scenario(name: str | Path) -> Scenario:
    """One of NAMES, or a .json, .yaml or .yml file."""
    if name == NO_KNOWLEDGE:
        return Scenario.from_file(str(files("orchestra.scenarios") / "none.yaml"))
    if name in BUNDLED:
        bundled: Scenario = import_module(f"orchestra.scenarios.{name}").SCENARIO
        return bundled
    if isinstance(name, Path) or Path(name).suffix:
        return Scenario.from_file(name)
    raise UnknownScenarioError(
        f"{name!r} is no folder, document, .json or .yaml file, or bundled scenario; {spelling_hint(name, NAMES)}"
    )

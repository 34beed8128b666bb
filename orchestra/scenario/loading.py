"""Find a scenario by its bundled name or by its path."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path

from orchestra.config_files import spelling_hint
from orchestra.errors import InputError
from orchestra.scenario.model import Scenario

BUNDLED = ("sprint_coaching", "clinical_anatomy", "support_kb", "freight_desk")


class UnknownScenarioError(InputError, KeyError):
    """A name is neither a bundled scenario nor a path."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would put the message in quotes


def load_scenario(name: str | Path) -> Scenario:
    """A bundled scenario, or a .json, .yaml or .yml file. An unknown name is a KeyError; see `Scenario.from_file`."""
    if name in BUNDLED:
        bundled: Scenario = import_module(f"orchestra.scenarios.{name}").SCENARIO
        return bundled
    if name and Path(name).is_dir():
        raise UnknownScenarioError(f"{name} is a folder; `orchestra ingest` makes a scenario from its documents")
    if isinstance(name, Path) or Path(name).suffix:
        return Scenario.from_file(name)
    raise UnknownScenarioError(
        f"{name!r} is neither a .json or .yaml file nor a bundled scenario; {spelling_hint(name, BUNDLED)}"
    )

"""Find a scenario by its bundled name or by its path."""

from __future__ import annotations

from importlib import import_module
from importlib.resources import files
from pathlib import Path

from orchestra.config_files import spelling_hint
from orchestra.errors import InputError
from orchestra.scenario.model import Scenario

BUNDLED = ("sprint_coaching", "clinical_anatomy", "support_kb", "freight_desk")
NO_KNOWLEDGE = "none"
NAMES = (*BUNDLED, NO_KNOWLEDGE)


class UnknownScenarioError(InputError, KeyError):
    """A name is neither a bundled scenario nor a path."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would put the message in quotes


def read_scenario(name: str | Path) -> Scenario:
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

"""freight_desk.yaml as Python values."""

from pathlib import Path

from orchestra.schemas.scenario import Scenario

SCENARIO = Scenario.from_file(Path(__file__).with_suffix(".yaml"))
KNOWLEDGE, PROFILES, ROLES, TASKS = SCENARIO.knowledge, SCENARIO.profiles, SCENARIO.roles, SCENARIO.tasks

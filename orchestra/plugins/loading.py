"""The code that an operator has loaded. A scenario can name it, and can never cause an import."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from difflib import get_close_matches
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import TypeVar

from orchestra.errors import InputError
from orchestra.plugins.calculator import calculator
from orchestra.plugins.glossary import Glossary
from orchestra.plugins.hooks import Event, Hook
from orchestra.plugins.invoking import Invocation, Outcome
from orchestra.plugins.scaffolds import Findings, Scaffold, SharedScaffold, name_of, operations_of
from orchestra.plugins.tools import Tool, tool
from orchestra.schemas.components import coordinate
from orchestra.schemas.scenario import Scenario, scaffold_and_owner

ENTRY_POINT_GROUP = "orchestra.plugins"
Plugin = str | ModuleType | Tool | Hook | type[Scaffold]
T = TypeVar("T")


@tool
def search(query: str) -> str:
    """Search the knowledge base. Records that it returns can be cited by their ids."""
    return query  # the step does the searching, as it has the knowledge base


class Plugins:
    """The built-in tools and scaffolds, and what each of `plugins` is or, if it is a module, holds."""

    def __init__(self, plugins: Iterable[Plugin] = ()) -> None:
        self.tools = {each.name: each for each in (search, calculator)}
        self.scaffolds: dict[str, type[Scaffold]] = {name_of(Findings): Findings}
        self.hooks: dict[Event, list[Hook]] = defaultdict(list)
        self.run_apart: Callable[[Invocation], Outcome] | None = None  # set where users' tools must not run
        self._modules: list[str] = []
        for plugin in plugins:
            loaded = _import(plugin) if isinstance(plugin, str) else plugin
            if isinstance(loaded, ModuleType):
                self._modules.append(loaded.__name__)
            parts = list(vars(loaded).values()) if isinstance(loaded, ModuleType) else [loaded]
            if not sum(map(self._add, parts)):
                raise InputError(f"the plugin {getattr(loaded, '__name__', loaded)} has no @tool, @hook or Scaffold")
        self.scaffolds.setdefault(name_of(Glossary), Glossary)  # last, as a plugin may have its own
        self.shared = {name for name, kind in self.scaffolds.items() if issubclass(kind, SharedScaffold)}
        self.names = self._names()  # all that a scenario could ask for, as `needs_of` words it

    @classmethod
    def with_installed(cls, plugins: Iterable[Plugin] = ()) -> Plugins:
        return cls([*_installed(), *([plugins] if isinstance(plugins, str) else plugins)])

    def _names(self) -> list[str]:
        kinds: dict[str, Iterable[str]] = {"tool": self.tools, "scaffold": self.scaffolds, "plugin": self._modules}
        kinds["shared scaffold"] = sorted(self.shared)
        return [f"{kind} {name}" for kind, names in kinds.items() for name in names]

    def _add(self, part: object) -> bool:
        if isinstance(part, Tool):
            _register(self.tools, part.name, part)
        elif isinstance(part, Hook):
            if part not in self.hooks[part.event]:
                self.hooks[part.event].append(part)
        elif isinstance(part, type) and issubclass(part, Scaffold) and part not in (Scaffold, SharedScaffold):
            if any(field.is_required() for field in part.model_fields.values()):
                raise InputError(f"each field of the scaffold {part.__name__} needs a default")
            coordinate(part.position)
            operations_of(part)
            _register(self.scaffolds, name_of(part), part)
        else:
            return False
        return True


def needs_of(scenario: Scenario) -> Iterator[str]:
    yield from (f"plugin {module_name(name)}" for name in scenario.plugins)
    for role in scenario.roles:
        yield from (f"tool {name}" for name in role.tools)
        for name, owner in map(scaffold_and_owner, role.scaffolds):
            yield f"shared scaffold {name}" if owner else f"scaffold {name}"


def check_loaded(scenario: Scenario, names: Iterable[str], where: str = "this process") -> None:
    """Raise InputError unless `names`, which are loaded `where`, hold all that the scenario asks for."""
    if missing := lacking(scenario, names):
        raise InputError(
            f"the scenario needs {', '.join(missing)}, which {where} has not loaded: start it with --plugin MODULE"
        )


def lacking(scenario: Scenario, names: Iterable[str]) -> list[str]:
    """What the scenario asks for beyond `names`, each with its likely spelling if it has one."""
    loaded = set(names)
    missing = sorted(set(needs_of(scenario)) - loaded)
    if not missing:
        return []
    by_name = {each.partition(" ")[2]: each for each in sorted(loaded)}
    likely = (get_close_matches(need.partition(" ")[2][:100].lower(), by_name, n=1, cutoff=0.75) for need in missing)
    return [
        f"{need} (did you mean {by_name[match[0]]}?)" if match else need
        for need, match in zip(missing, likely, strict=True)
    ]


def module_name(plugin: str) -> str:
    return Path(plugin).stem if plugin.endswith(".py") else plugin


def _register(known: dict[str, T], name: str, part: T) -> None:
    if known.setdefault(name, part) is not part:
        raise InputError(f"two different plugins are named {name}: rename one")


def _import(plugin: str) -> ModuleType:
    is_file = plugin.endswith(".py")
    if is_file and not Path(plugin).is_file():
        raise InputError(f"cannot load the plugin {plugin}: there is no such file")
    if is_file and "." in module_name(plugin):
        raise InputError(f"cannot load the plugin {plugin}: a module's name has no dot, so rename the file")
    # Last on the path, so that a file of the user's cannot stand in for a library.
    if (folder := str(Path(plugin).resolve().parent if is_file else Path.cwd())) not in sys.path:
        sys.path.append(folder)
    try:
        module = import_module(module_name(plugin))
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot load the plugin {plugin}: {type(error).__name__}: {error}") from error
    if is_file and Path(getattr(module, "__file__", None) or "").resolve() != Path(plugin).resolve():
        raise InputError(f"cannot load the plugin {plugin}: another module has its name, so rename the file")
    return module


@cache
def _installed() -> list[Plugin]:
    loaded = []
    for point in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda point: point.name):
        try:
            loaded.append(point.load())
        except Exception as error:
            raise InputError(f"cannot load the installed plugin {point.name}: {error!r}") from error
    return loaded

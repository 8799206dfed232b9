"""Keeps released import paths working after their modules have moved."""

from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# The released module, and those that now hold its names.
MODULES: dict[str, list[str]] = {
    # The lab
    "harness.lab.part": ["harness.lab.supervisor.part"],
    # The cluster
    # Hot-load
    # Fine-tuning
    # Providers
}

# `released.module.Name`, and what it is called now.
NAMES: dict[str, str] = {
    # The lab
    # The cluster
    # Hot-load
    # Fine-tuning
    # Providers
}


class MovedModules(MetaPathFinder, Loader):
    """Last on `sys.meta_path`, so it is asked only for what no file answers."""

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return ModuleSpec(fullname, self) if fullname in MODULES else None

    def exec_module(self, module: ModuleType) -> None:
        def find(name: str) -> Any:
            now = NAMES.get(f"{module.__name__}.{name}", name)
            for home in map(import_module, [] if name == "__path__" else MODULES[module.__name__]):
                if hasattr(home, now):
                    return getattr(home, now)
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

        vars(module)["__getattr__"] = find

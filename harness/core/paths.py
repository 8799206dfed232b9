"""Where the harness finds its data and keeps its own files."""

import os
from pathlib import Path

from harness.core import registry

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the data folders inside the package; a checkout has them beside it.
DATA = _PACKAGE if (_PACKAGE / "manifests").is_dir() else _PACKAGE.parent

CASES = DATA / "cases"
MANIFESTS = DATA / "manifests"
FIXTURES = DATA / "fixtures"


def data_folders(extensions: Path | None = None) -> list[Path]:
    """Those that hold `cases/` and `manifests/`: ours, each installed package's, then the target's own."""
    return [*registry.load_all(registry.CASES).values(), *filter(None, [extensions])]


def _user_folder(own_variable: str, xdg_variable: str, default: str) -> Path:
    if own := os.environ.get(own_variable):
        return Path(own).absolute()
    return Path(os.environ.get(xdg_variable) or Path.home() / default) / "mlconform"


def cache_dir() -> Path:
    """Downloads and builds; safe to delete while no lab runs."""
    return _user_folder("MLCONFORM_CACHE", "XDG_CACHE_HOME", ".cache")


def state_dir() -> Path:
    """Ledgers and the running lab."""
    return _user_folder("MLCONFORM_STATE", "XDG_STATE_HOME", ".local/state")

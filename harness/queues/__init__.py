"""Judges a site's own queues, on its cluster or in files. C25, C26 and `check` all start here.

Imports point down this list: `check` and the two fixtures, `plane`, `replay`, `rules`, `reading`, `model`. The
fixtures are imported on first use, so that `check --static` loads no client.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from harness.queues.audit import Audit
    from harness.queues.site_replay import SiteReplay

__all__ = ["Audit", "SiteReplay"]
_HOMES = {"Audit": "audit", "SiteReplay": "site_replay"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

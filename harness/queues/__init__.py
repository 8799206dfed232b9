"""Judges a site's own queues, on its cluster or in files. C25, C26 and `check` all start here.

Imports point down this list: `check` and the two fixtures, `replay`, `rules`, `reading`, `model`.
"""

from harness.queues.audit import Audit
from harness.queues.site_replay import SiteReplay

__all__ = ["Audit", "SiteReplay"]

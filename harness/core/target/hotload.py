"""The target's `hotload` section."""

from harness.core.target.fields import Section


class HotloadTimeouts(Section):
    pass


class HotloadSection(Section):
    pass

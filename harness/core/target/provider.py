"""The target's `provider` section."""

from harness.core.target.fields import Section


class ProviderTimeouts(Section):
    pass


class ProviderSection(Section):
    pass

"""The target's `finetune` section."""

from harness.core.target.fields import Section


class FinetuneTimeouts(Section):
    pass


class FinetuneSection(Section):
    pass

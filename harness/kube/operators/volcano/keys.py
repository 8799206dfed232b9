"""The target's keys for Volcano."""

from pydantic import Field

from harness.core.target.fields import Name, Section, Text


class VolcanoSettings(Section):
    namespace: Name = Field("volcano-system", description="Where its scheduler and that one's ConfigMap are")
    nodes: dict[str, Text] | None = Field(
        None, min_length=1, description="The labels of the nodes on which cases may preempt and reclaim"
    )


class VolcanoKeys(Section):
    volcano: VolcanoSettings = Field(default_factory=VolcanoSettings.model_construct)

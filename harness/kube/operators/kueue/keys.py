"""The target's keys for Kueue."""

from typing import Literal

from pydantic import Field

from harness.core.target.fields import Name, Section, Text


class KueueSettings(Section):
    namespace: Name | None = Field(
        None, description="Where Kueue's configuration is, if not in a usual place"
    )
    api_version: Literal["v1beta1", "v1beta2"] | None = Field(None, description="Default: the newest served")
    may_block_admission: bool = Field(
        False,
        description="Run queued cases under `blockAdmission`, where each job stalls every queue until it is ready, "
        "or where Kueue's configuration cannot be read",
    )
    may_provision: bool = Field(
        False,
        description="Use `queues.training` although its admission check buys nodes by ProvisioningRequest",
    )


class TopologyLevel(Section):
    name: Name = Field(description="A Topology of Kueue's, whose last level is `kubernetes.io/hostname`")
    level: Text = Field(description="The node label of one of its wider levels, such as a rack's")


class KueueKeys(Section):
    topology: TopologyLevel | None = Field(None, description="Lets C87 join a run. C88 uses it too")
    kueue: KueueSettings = Field(default_factory=KueueSettings.model_construct)

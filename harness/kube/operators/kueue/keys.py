"""The target's keys for Kueue."""

from typing import Literal

from pydantic import Field

from harness.core.target.fields import Name, Section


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


class KueueKeys(Section):
    kueue: KueueSettings = Field(default_factory=KueueSettings.model_construct)

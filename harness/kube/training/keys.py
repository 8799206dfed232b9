"""The target's keys for the cases on resuming."""

from pydantic import Field

from harness.core.target.fields import Section, Url
from harness.core.target.storage import Storage


class ResumeTests(Section):
    two_nodes: bool = Field(False, description="Lets C27, which holds two accelerators, join a run")
    storage: Storage | None = Field(None, description="A bucket for C28's checkpoints")
    pod_endpoint: Url | None = Field(
        None, description="The bucket's endpoint as pods reach it, if that differs"
    )


class ResumeKeys(Section):
    resume: ResumeTests = Field(default_factory=ResumeTests.model_construct)

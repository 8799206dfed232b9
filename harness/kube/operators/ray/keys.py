"""The target's keys for KubeRay."""

from pydantic import Field

from harness.core.target.fields import Section


class RaySettings(Section):
    image: str = Field(
        "rayproject/ray:2.58.0-py312",
        min_length=1,
        description="A RayJob's pods: `ray[default]` 2.52 or later, and bash",
    )
    may_run_unauthenticated: bool = Field(
        False,
        description="Run RayJobs on a KubeRay with no `authOptions`, where whoever reaches a Ray pod can run "
        "code in it",
    )


class RayKeys(Section):
    ray: RaySettings = Field(default_factory=RaySettings.model_construct)

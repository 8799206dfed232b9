"""The target's keys for the MPI operator."""

from pydantic import Field

from harness.core.target.fields import Section


class MpiSettings(Section):
    image: str = Field(
        "ghcr.io/kubeflow/trainer/deepspeed-runtime:v2.2.1",
        min_length=1,
        description="An MPIJob's pods: Open MPI, OpenSSH's client and server, and `python3` 3.9 or later",
    )


class KubeflowKeys(Section):
    mpi: MpiSettings = Field(default_factory=MpiSettings.model_construct)

"""Trainer's kinds, probes and permissions."""

from collections.abc import Iterator

from harness.core.capabilities import Capability, Need, State, present
from harness.core.catalog import CaseSpec
from harness.core.target.cluster import ClusterSection
from harness.kube.api.discovery import Kind
from harness.kube.api.rights import FOLLOW
from harness.kube.inspection import Controller, Inspection, not_set
from harness.kube.operator import Grant, Operator

GROUP, JOBSET_GROUP = "trainer.kubeflow.org", "jobset.x-k8s.io"
_TRAINER = Controller("Trainer", "TrainJob", labelled=["trainer", "kubeflow-trainer"])
_JOBSET = Controller("JobSet", "JobSet", labelled=["jobset"])
_OVERRIDE_FIELDS = ("runtimePatches", "podTemplateOverrides", "podSpecOverrides")


def _trainer(look: Inspection) -> Capability:
    """Kubeflow Trainer and JobSet are installed, and are not seen to be dead."""
    found = look.installed(Need.TRAINER, _TRAINER, "TrainJob")
    if found.state is not State.PRESENT:
        return found
    jobset = look.installed(Need.TRAINER, _JOBSET, "JobSet")
    if jobset.state is not State.PRESENT:
        return Capability(Need.TRAINER, State.DEAD, f"Trainer needs JobSet. {jobset.evidence}", found.version)
    # Ranks and recipes use a device, torch and a second node where there are any.
    for need in (Need.DEVICE, Need.TORCH, Need.TWO_NODES):
        look.capability(need)
    # Every release calls its API v1alpha1, so the schema is what tells them apart.
    schema = look.client.text(f"/openapi/v3/apis/{GROUP}/{look.facts.served[GROUP]}")
    field = look.facts.learned["override_field"] = next(
        (one for one in _OVERRIDE_FIELDS if f'"{one}":' in schema), None
    )
    return present(Need.TRAINER, f"{found.evidence}, with {field}", found.version)


def _own_runtime(look: Inspection) -> Capability:
    """The target names a runtime of the user's own that exists."""
    if not (own := look.settings.own_runtime):
        return not_set(Need.OWN_RUNTIME, "own_runtime", "a runtime of yours and its checkpoint folder")
    return look.named(Need.OWN_RUNTIME, own.kind, own.name, "own_runtime.name")


def _grants(case: CaseSpec, settings: ClusterSection) -> Iterator[Grant]:
    if "TrainJob" in case.creates:
        yield from (Grant("JobSet", FOLLOW), Grant("Job", FOLLOW))
    if Need.OWN_RUNTIME in case.needs and settings.own_runtime:
        yield Grant(settings.own_runtime.kind, "get")


OPERATOR = Operator(
    kinds=[
        Kind("TrainJob", GROUP, "trainjobs", wave=0, dependants=("JobSet", "Job", "Pod")),
        Kind("TrainingRuntime", GROUP, "trainingruntimes", wave=1),
        Kind("ClusterTrainingRuntime", GROUP, "clustertrainingruntimes", namespaced=False, wave=1),
        Kind("JobSet", JOBSET_GROUP, "jobsets"),
    ],
    speaks=lambda settings: {GROUP: ["v1alpha1"], JOBSET_GROUP: ["v1alpha2"]},
    controllers=[_TRAINER, _JOBSET],
    probes={Need.TRAINER: _trainer, Need.OWN_RUNTIME: _own_runtime},
    grants=_grants,
)

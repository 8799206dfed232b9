"""Trainer's kinds, probes and permissions."""

from collections.abc import Iterator
from dataclasses import dataclass

from harness.core.capabilities import Capability, Need, State, present
from harness.core.cases.catalog import CaseSpec
from harness.core.target.cluster import ClusterSection
from harness.kube.api.discovery import Kind
from harness.kube.api.rights import FOLLOW
from harness.kube.inspection import Controller, Inspection, not_set
from harness.kube.operator import Grant, Operator
from harness.kube.operators.jobset.operator import CONTROLLER as JOBSET_CONTROLLER
from harness.kube.operators.trainer.keys import TrainerKeys

GROUP = "trainer.kubeflow.org"
_TRAINER = Controller("Trainer", "TrainJob", labelled=["trainer", "kubeflow-trainer"])
_OVERRIDE_FIELDS = ("runtimePatches", "podTemplateOverrides", "podSpecOverrides")
TRAIN_JOB = Kind(
    "TrainJob",
    GROUP,
    "trainjobs",
    wave=0,
    dependants=("JobSet", "Job", "Pod"),
    namesakes=("Service",),
    integration=f"{GROUP}/trainjob",
)


@dataclass(slots=True)
class TrainerFacts:
    override_field: str | None = None  # by which this release's TrainJob changes its runtime's pods


def _trainer(inspection: Inspection) -> Capability:
    """Kubeflow Trainer and JobSet are installed, and are not seen to be dead."""
    found = inspection.installed(Need.TRAINER, _TRAINER, "TrainJob")
    if found.state is not State.PRESENT:
        return found
    jobset = inspection.installed(Need.TRAINER, JOBSET_CONTROLLER, "JobSet")
    if jobset.state is not State.PRESENT:
        return Capability(Need.TRAINER, State.DEAD, f"Trainer needs JobSet. {jobset.evidence}", found.version)
    # Ranks and recipes use a device, torch and a second node where there are any.
    for need in (Need.DEVICE, Need.TORCH, Need.TWO_NODES):
        inspection.capability(need)
    # Every release calls its API v1alpha1, so the schema is what tells them apart.
    schema = inspection.client.text(f"/openapi/v3/apis/{GROUP}/{inspection.facts.served[GROUP]}")
    field = next((one for one in _OVERRIDE_FIELDS if f'"{one}":' in schema), None)
    inspection.facts.of(TrainerFacts).override_field = field
    return present(Need.TRAINER, f"{found.evidence}, with {field}", found.version)


def _own_runtime(inspection: Inspection) -> Capability:
    """The target names a runtime, an image or a manifest of the user's own that can be run."""
    if not inspection.settings.of(TrainerKeys).own_runtime:
        return not_set(Need.OWN_RUNTIME, "own_runtime", "a runtime of yours and its checkpoint folder")
    from harness.kube.own.probe import own_job  # few runs need it

    return own_job(inspection)


def _grants(case: CaseSpec, settings: ClusterSection) -> Iterator[Grant]:
    if "TrainJob" in case.creates:
        yield from (Grant("JobSet", FOLLOW), Grant("Job", FOLLOW))
    own_runtime = settings.of(TrainerKeys).own_runtime
    if Need.OWN_RUNTIME in case.needs and own_runtime and own_runtime.name:
        yield Grant(own_runtime.kind, "get")
    elif (
        Need.OWN_RUNTIME in case.needs and own_runtime and own_runtime.manifest and "TrainJob" in case.creates
    ):
        yield Grant("ClusterTrainingRuntime", "get", optional=True)


OPERATOR = Operator(
    keys=TrainerKeys,
    kinds=[
        TRAIN_JOB,
        Kind("TrainingRuntime", GROUP, "trainingruntimes", wave=1),
        Kind("ClusterTrainingRuntime", GROUP, "clustertrainingruntimes", namespaced=False, wave=1),
    ],
    speaks=lambda settings: {GROUP: ["v1alpha1"]},
    controllers=[_TRAINER],
    probes={Need.TRAINER: _trainer, Need.OWN_RUNTIME: _own_runtime},
    grants=_grants,
)

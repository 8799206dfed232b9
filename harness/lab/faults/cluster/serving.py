"""Each step of the cases that serve a model, with the faults that must make it fail on each serving kind."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psutil

from harness.core.cases.kinds import SERVING
from harness.kube.api.discovery import Kind
from harness.kube.labels import RUN_LABEL
from harness.kube.objects import condition, name_of, uid_of
from harness.kube.operators.kueue.config import THROUGH_PODS
from harness.kube.operators.kueue.names import MANAGED_LABEL
from harness.lab.cluster.api import LabApiError, path_to
from harness.lab.components.kueue.configuration import without_integrations
from harness.lab.faults.cluster import kserve, kueue, payloads
from harness.lab.faults.cluster.kubernetes import REACTS, STARTS, read_only_volume
from harness.lab.faults.registry import Injection, Injector, about, fault, faults_of, no_fault, only_on
from harness.lab.faults.tools import (
    add,
    admission,
    deadlines,
    kueue_configured,
    lab_api,
    named,
    refusing,
    remove,
)
from harness.lab.lab import Lab

_QUEUE = "kueue.x-k8s.io/queue-name"
_QUEUE_PATH = "/metadata/labels/kueue.x-k8s.io~1queue-name"
_WORKER_INDEX = "leaderworkerset.sigs.k8s.io/worker-index"
_WITHOUT_KSERVE = only_on("deployment", "leaderworkerset")
_TEMPLATES = {"deployment": "template", "leaderworkerset": "leaderWorkerTemplate.workerTemplate"}


def _of(kind: str) -> Kind:
    found: Kind = SERVING.load(kind).kind
    return found


def _has_model(pod: str, name: str) -> str:
    return f"{pod}.spec.containers[0].?env.orValue([]).exists(e, e.?value.orValue('').endsWith('/{name}'))"


def _with_time_for_groups(inject: Injector) -> Injector:
    """A sound group is queued and removed pod by pod, and so needs more than the fault's short deadlines."""

    @about(inject.__doc__ or "")
    def patient(lab: Lab, kind: str = SERVING.default) -> Injection:
        with contextmanager(inject)(lab) as changes:
            yield deadlines(admit=STARTS, evict=STARTS) if kind == "leaderworkerset" else changes

    return patient


def _not_integrated(lab: Lab, kind: str, *, publish: bool) -> Injection:
    own = _of(kind).integration
    with kueue_configured(
        lab, without_integrations(*[own] if own else ["pod", *THROUGH_PODS]), publish=publish
    ):
        yield {}


@fault("C14", "no-integration", step="", verdict="skip")
def no_integration(lab: Lab, kind: str = SERVING.default) -> Injection:
    """Kueue's `integrations.frameworks` lacks the service's kind."""
    yield from _not_integrated(lab, kind, publish=True)


@fault("C14", "no-integration-unseen", step="", verdict="skip")
def no_integration_unseen(lab: Lab, kind: str = SERVING.default) -> Injection:
    """Kueue runs without the integration of the service's kind, though its ConfigMap lists it."""
    yield from _not_integrated(lab, kind, publish=False)


@_WITHOUT_KSERVE
def queue_label_stripped(lab: Lab, kind: str = "deployment") -> Injection:
    """Admission strips the service's queue label."""
    queued = f"'{_QUEUE}' in object.metadata.labels"
    with admission(lab, _of(kind).group, _of(kind).plural, remove(_QUEUE_PATH), when=queued):
        yield {}


@only_on("leaderworkerset")
def queued_pod_by_pod(lab: Lab) -> Injection:
    """Admission moves the second group's queue label to its pods, so that Kueue sees no group."""
    kind, queue = _of("leaderworkerset"), f"object.metadata.labels['{_QUEUE}']"
    moved = [
        f"JSONPatch{{op: 'add', path: '/spec/leaderWorkerTemplate/{role}Template{_QUEUE_PATH}', value: {queue}}}"
        for role in ("leader", "worker")
    ]
    with admission(lab, kind.group, kind.plural, *moved, remove(_QUEUE_PATH), when=named("predictor2")):
        yield {}


@only_on("leaderworkerset")
def leader_ungated(lab: Lab) -> Injection:
    """Another controller lifts the gates of the second group's leader, which would fit by itself."""
    api, done = lab_api(lab), threading.Event()

    def lift() -> None:
        while not done.wait(0.2):
            with suppress(LabApiError):
                for pod in api.get(f"/api/v1/pods?labelSelector={MANAGED_LABEL},{_WORKER_INDEX}=0")["items"]:
                    if "-predictor2-" in name_of(pod) and "schedulingGates" in pod["spec"]:
                        path = path_to({"apiVersion": "v1", "kind": "Pod"} | pod)
                        api.patch(path, {"spec": {"schedulingGates": None}})

    with ThreadPoolExecutor(1) as pool:
        lifting = pool.submit(lift)
        try:
            yield deadlines(quiet=REACTS)
        finally:
            done.set()
        lifting.result()


@_WITHOUT_KSERVE
def pod_not_collected(lab: Lab) -> Injection:
    """A policy keeps the garbage collector from deleting the pod that takes the requests."""
    labels = "oldObject.metadata.labels"
    when = (
        "request.userInfo.username == 'system:kube-controller-manager' && has(request.options.preconditions)"
        f" && {labels}['mlconform.dev/owner'].endsWith('-predictor')"
        f" && {labels}[?'{_WORKER_INDEX}'].orValue('0') == '0'"
    )
    with refusing(lab, "", "pods", when, "DELETE"):
        yield deadlines(evict=2 * REACTS)


@_WITHOUT_KSERVE
def old_model_loaded(lab: Lab) -> Injection:
    """The new model's pods are given the old model's folder."""
    env = "object.spec.containers[0].env"
    at = f"{env}.map(e, e.name).indexOf('STORAGE_URI')"
    path = f"'/spec/containers/0/env/' + string({at}) + '/value'"
    stale = f"JSONPatch{{op: 'add', path: {path}, value: {env}[{at}].value.replace('/new', '/old')}}"
    with admission(lab, "", "pods", stale, when=_has_model("object", "new")):
        yield {}


@_WITHOUT_KSERVE
def rollback_held(lab: Lab, kind: str = "deployment") -> Injection:
    """Admission halts a rollout that goes back from the broken model."""
    was, now = (f"{obj}.spec.{_TEMPLATES[kind]}" for obj in ("oldObject", "object"))
    back = f"oldObject != null && {_has_model(was, 'broken')} && {_has_model(now, 'old')}"
    partition = add("/spec/rolloutStrategy/rollingUpdateConfiguration/partition", 1)
    halt = add("/spec/paused", True) if kind == "deployment" else partition
    with admission(lab, _of(kind).group, _of(kind).plural, halt, when=back, on_update=True):
        yield deadlines(start=3 * STARTS if kind == "leaderworkerset" else STARTS)


def evicted_pod_killed(lab: Lab) -> Injection:
    """A controller kills a pod's processes as soon as the pod is evicted."""
    api, done = lab_api(lab), threading.Event()

    def kill() -> None:
        while not done.wait(0.1):
            for pod in api.get(f"/api/v1/pods?labelSelector={RUN_LABEL}")["items"]:
                if condition(pod, "DisruptionTarget"):
                    _kill_processes_of(uid_of(pod))

    with ThreadPoolExecutor(1) as pool:
        killing = pool.submit(kill)
        try:
            yield {}
        finally:
            done.set()
        killing.result()


def _kill_processes_of(pod_uid: str) -> None:
    """They are the lab's own, and only they have this uid in their environment."""
    for process in psutil.process_iter(["environ"]):
        if (process.info["environ"] or {}).get("POD_UID") == pod_uid:
            with suppress(psutil.NoSuchProcess):
                process.kill()


_SECOND_GROUP = "A second group, of which only a part would fit, starts no pod"
_OTHER_WEIGHTS = {"other-weights": payloads.other_weights}
_OUTLIVES = {"predictor-orphaned": kserve.predictor_orphaned, "pod-not-collected": pod_not_collected}

faults_of(
    "C14",
    {
        "Training saves a checkpoint on borrowed quota": {
            "no-borrowing": _with_time_for_groups(kueue.no_borrowing)
        },
        "The predictor's pod goes through its queue": {
            "predictor-bypasses-kueue": kserve.predictor_bypasses_kueue,
            "queue-label-stripped": queue_label_stripped,
        },
        "It reclaims the quota": {"reclaim-off": _with_time_for_groups(kueue.reclaim_off)},
        "It answers": _OTHER_WEIGHTS,
        _SECOND_GROUP: {"queued-pod-by-pod": queued_pod_by_pod, "leader-ungated": leader_ungated},
        "Deleting it returns all of its quota": _OUTLIVES,
        "Training resumes from its checkpoint": {"restarts-from-zero": payloads.restarts_from_zero},
    },
)
no_fault("C14", _SECOND_GROUP, why="set-up", reason="Only a kind whose replica is a group has this step.")
faults_of(
    "C22",
    {
        "A model is on the volume": {"read-only-volume": read_only_volume("volume")},
        "The InferenceService becomes Ready": {"never-ready": kserve.never_ready},
        "Its prediction follows from that model": _OTHER_WEIGHTS,
    },
)
faults_of(
    "C23",
    {
        "The first model serves": _OTHER_WEIGHTS,
        "A new model rolls out": {
            "old-model-mounted": kserve.old_model_mounted,
            "old-model-loaded": old_model_loaded,
        },
        "A broken model never takes traffic": {"broken-model-served": payloads.broken_model_served},
        "The first model rolls back": {
            "rollback-paused": kserve.rollback_paused,
            "rollback-held": rollback_held,
        },
        "Only the live pod holds quota, and none does after deletion": _OUTLIVES,
    },
)
faults_of(
    "C86",
    {
        "Two replicas stream their replies": {"streams-break-off": payloads.streams_break_off},
        "A rollout loses no request": {"never-drains": payloads.never_drains},
        "A rollback loses no request": {"new-model-never-drains": payloads.new_model_never_drains},
        "A pod's eviction loses no request": {"evicted-pod-killed": evicted_pod_killed},
    },
)

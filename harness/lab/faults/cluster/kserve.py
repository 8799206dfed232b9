"""Ways to break an InferenceService."""

from harness.lab.faults.cluster.kubernetes import REACTS, STARTS
from harness.lab.faults.registry import Injection, only_on
from harness.lab.faults.tools import add, admission, deadlines, refusing, remove
from harness.lab.lab import Lab

_ONLY = only_on("inferenceservice")
_MODEL = ".metadata.?annotations[?'internal.serving.kserve.io/storage-initializer-sourceuri'].orValue('')"
_MOUNTS = "object.spec.containers[0].volumeMounts"
_AT = f"{_MOUNTS}.map(m, m.name).indexOf('kserve-pvc-source')"


def never_ready(lab: Lab) -> Injection:
    """KServe cannot write that a service is Ready."""
    ready = "object.?status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'True')"
    with refusing(lab, "serving.kserve.io", "inferenceservices/status", ready):
        yield deadlines(payload=2 * REACTS)


@_ONLY
def old_model_mounted(lab: Lab) -> Injection:
    """The new model's pod is given the old model's folder."""
    path = f"'/spec/containers/0/volumeMounts/' + string({_AT}) + '/subPath'"
    stale = f"JSONPatch{{op: 'add', path: {path}, value: {_MOUNTS}[{_AT}].subPath.replace('/new', '/old')}}"
    with admission(lab, "", "pods", stale, when=f"object{_MODEL}.endsWith('/new')"):
        yield {}


@_ONLY
def rollback_paused(lab: Lab) -> Injection:
    """Admission pauses a Deployment that goes back from the broken model."""
    back = f"oldObject != null && oldObject{_MODEL}.endsWith('/broken') && object{_MODEL}.endsWith('/old')"
    with admission(lab, "apps", "deployments", add("/spec/paused", True), when=back, on_update=True):
        yield deadlines(start=STARTS)


@_ONLY
def predictor_bypasses_kueue(lab: Lab) -> Injection:
    """The predictor's Deployment and its pods lose their queue label."""
    path = "/metadata/labels/kueue.x-k8s.io~1queue-name"
    patches, queued = (
        (remove(path), remove(f"/spec/template{path}")),
        "'kueue.x-k8s.io/queue-name' in object.metadata.labels",
    )
    with admission(lab, "apps", "deployments", *patches, when=queued, on_update=True):
        yield {}


@_ONLY
def predictor_orphaned(lab: Lab) -> Injection:
    """The predictor's Deployment loses its owner, and so outlives the service."""
    owned = "has(object.metadata.ownerReferences)"
    with admission(
        lab, "apps", "deployments", remove("/metadata/ownerReferences"), when=owned, on_update=True
    ):
        yield deadlines(evict=2 * REACTS)

"""Faults for queueing and preemption."""

from harness.kube.operators.kueue.names import GROUP as KUEUE
from harness.kube.operators.trainer.operator import GROUP as TRAINER
from harness.kube.operators.trainer.operator import JOBSET_GROUP as JOBSET
from harness.lab.components.trainer.residents import OWN_SCRIPT, own_runtime
from harness.lab.faults.registry import Injection, fault
from harness.lab.faults.tools import (
    add,
    admission,
    deadlines,
    existing,
    kueue_configured,
    payload_edited,
    python_image,
    remove,
    stopped,
    volume_wiped,
)
from harness.lab.lab import Lab

_QUEUE_PATH = "/metadata/labels/kueue.x-k8s.io~1queue-name"
_NO_QUEUE = remove(_QUEUE_PATH)
_HAS_QUEUE = "'kueue.x-k8s.io/queue-name' in object.metadata.labels"
_RESUMES = "A new pod resumes from the newest checkpoint"
_NEWEST = "checkpoints.newest_complete(root)"


@fault("C8", "queue-label-stripped", step="A job over quota gets no pod")
def queue_label_stripped(lab: Lab) -> Injection:
    """Admission strips the queue label."""
    with admission(lab, TRAINER, "trainjobs", _NO_QUEUE, when=_HAS_QUEUE):
        yield {}


@fault("C9", "part-starts-early", step="No part of the gang starts")
def part_starts_early(lab: Lab) -> Injection:
    """Admission lets one pod of the gang start at once."""
    one_pod = add("/spec/replicatedJobs/0/template/spec/parallelism", 1)
    with admission(lab, JOBSET, "jobsets", add("/spec/suspend", False), one_pod, on_update=True):
        yield {}


@fault("C10", "no-preemption-in-queue", step="Higher priority preempts")
def no_preemption_in_queue(lab: Lab) -> Injection:
    """`withinClusterQueue` is `Never`."""
    with admission(lab, KUEUE, "clusterqueues", add("/spec/preemption/withinClusterQueue", "Never")):
        yield deadlines(evict=4)


@fault("C11", "limit-dropped", step="It borrows no further")
def limit_dropped(lab: Lab) -> Injection:
    """Admission drops the borrowing limit."""
    limit = remove("/spec/resourceGroups/0/flavors/0/resources/3/borrowingLimit")
    with admission(lab, KUEUE, "clusterqueues", limit, when="object.metadata.name.endsWith('capped')"):
        yield {}


@fault("C12", "reclaim-off", step="Inference reclaims its quota")
@fault("C13", "reclaim-off", step="Tenant b gets its floor back")
def reclaim_off(lab: Lab) -> Injection:
    """`reclaimWithinCohort` is `Never`."""
    with admission(lab, KUEUE, "clusterqueues", add("/spec/preemption/reclaimWithinCohort", "Never")):
        yield deadlines(evict=4)


fault("C12", "volume-wiped", step=_RESUMES)(volume_wiped)


@fault("C12", "restarts-from-zero", step=_RESUMES)
def restarts_from_zero(lab: Lab) -> Injection:
    """The payload restarts from step 0."""
    yield from payload_edited("train", _NEWEST, "0")


@fault("C12", "optimizer-not-restored", step="Training ends as if it had never stopped")
def optimizer_not_restored(lab: Lab) -> Injection:
    """The payload restores the weights, but not the optimizer's state."""
    yield from payload_edited("train", "model.optimizer = json", "json")


@fault("C12", "kueue-stopped", step="Two queues share a cohort")
def kueue_stopped(lab: Lab) -> Injection:
    """Kueue is installed, and stopped."""
    with stopped(lab, "kueue"):
        yield deadlines(admit=4)


@fault("C14", "predictor-bypasses-kueue", step="The predictor's pod goes through Kueue")
def predictor_bypasses_kueue(lab: Lab) -> Injection:
    """The predictor's Deployment and its pods lose their queue label."""
    from_pods = remove(f"/spec/template{_QUEUE_PATH}")
    with admission(lab, "apps", "deployments", _NO_QUEUE, from_pods, when=_HAS_QUEUE, on_update=True):
        yield {}


@fault("C15", "trusts-torn-checkpoint", step="It resumes from before a torn checkpoint")
def trusts_torn_checkpoint(lab: Lab) -> Injection:
    """The payload takes the newest folder for a checkpoint."""
    yield from payload_edited("train", _NEWEST, "max(checkpoints.survey(root), default=0)")


@fault("C16", "stale-node-selector", step="Its new pod runs on the second flavor")
def stale_node_selector(lab: Lab) -> Injection:
    """The first flavor's node selector stays on every pod, with no waiver."""
    selector = add("/spec/nodeSelector/kubernetes.io~1hostname", "node-1")
    with admission(lab, "", "pods", selector, when="has(object.spec.nodeSelector)"):
        yield {"waivers": []}


@fault("C17", "stays-suspended", step="Both start")
def stays_suspended(lab: Lab) -> Injection:
    """The job with an empty variable stays suspended, with no waiver."""
    is_empty = "object.metadata.name.endsWith('empty')"
    with admission(lab, JOBSET, "jobsets", add("/spec/suspend", True), when=is_empty, on_update=True):
        yield {"waivers": [], **deadlines(pod_created=8)}


@fault("C18", "timeout-never-fires", step="It is evicted when the timeout ends")
def timeout_never_fires(lab: Lab) -> Injection:
    """Kueue runs with a far longer timeout than its ConfigMap shows."""
    with kueue_configured(lab, {"waitForPodsReady": {"timeout": "10h"}}, publish=False):
        yield deadlines(evict=3)


@fault("C19", "memory-not-counted", step="All three resources are counted")
def memory_not_counted(lab: Lab) -> Injection:
    """Kueue leaves `gpumem` out of quota."""
    with kueue_configured(lab, {"resources": {"excludeResourcePrefixes": ["nvidia.com/gpumem"]}}):
        yield deadlines(admit=8)


@fault("C20", "resumes-from-nothing", step="A new pod restores the step, the optimizer and the scheduler")
def resumes_from_nothing(lab: Lab) -> Injection:
    """Trainer is given no checkpoint to resume from."""
    yield from payload_edited("train_hf", _NEWEST, "0")


@fault("C21", "checkpoint-ignored", step=_RESUMES)
def checkpoint_ignored(lab: Lab) -> Injection:
    """The user's runtime ignores its checkpoint."""
    with existing(
        lab, own_runtime(python_image(lab), "forgetful", OWN_SCRIPT.replace("if saved:", "if False:"))
    ):
        yield {"cluster": {"own_runtime": {"name": "forgetful"}}, **deadlines(payload=6)}

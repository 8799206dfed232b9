"""Objects as a server has them, with messages in the forms that Kueue and Kubernetes write."""

import json

from harness.core.support.nested import merged
from harness.kube.diagnosis.diagnose import diagnose
from harness.kube.diagnosis.naming import named_object
from harness.kube.state import kinds
from harness.kube.state.files import exported_kinds, read_state

KUEUE, GPU, SECRET = "kueue.x-k8s.io/v1beta2", "nvidia.com/gpu", "hunter2-hunter2"
EARLIER, NOW = "2030-01-01T00:00:00Z", "2030-01-01T01:00:00Z"
NO_FLAVOR = "couldn't assign flavors to pod set main: "
TAKEN = f"insufficient unused quota for {GPU} in flavor a100, 8 more needed"
TOO_LARGE = (
    f"insufficient quota for {GPU} in flavor a100, previously considered podsets requests (0) + current podset "
    "request (8) > maximum capacity (4)"
)


def thing(api_version, kind, name, namespace="team", owner=None, **body):
    metadata = {"name": name, "uid": f"{kind}-{name}", "creationTimestamp": EARLIER}
    metadata |= {"namespace": namespace} if namespace else {}
    if owner:
        reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
        metadata["ownerReferences"] = [reference | {key: owner["metadata"][key] for key in ("name", "uid")}]
    return merged({"apiVersion": api_version, "kind": kind, "metadata": metadata}, body)


def condition(kind, status="True", reason="", message="", at=EARLIER):
    return {"type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": at}


def pod_spec(gpus=8, **spec):
    main = {"name": "main", "image": "trainer:1", "resources": {"limits": {GPU: str(gpus)}}}
    return {"containers": [main | {"env": [{"name": "TOKEN", "value": SECRET}]}]} | spec


def job(name="train", suspend=True, **pod):
    labels = {"kueue.x-k8s.io/queue-name": "main"} if suspend else {}
    spec = {"suspend": suspend, "template": {"spec": pod_spec(**pod)}}
    return thing(
        "batch/v1", "Job", name, metadata={"labels": labels}, spec=spec, status={"startTime": EARLIER}
    )


def workload(owner, *conditions, spec=None, **status):
    sets = [{"name": "main", "count": 1, "template": {"spec": pod_spec()}}]
    return thing(
        KUEUE,
        "Workload",
        f"of-{owner['metadata']['name']}",
        owner=owner,
        metadata={"labels": {"kueue.x-k8s.io/job-uid": owner["metadata"]["uid"]}},
        spec={"queueName": "main", "podSets": sets} | (spec or {}),
        status={"conditions": list(conditions), **status},
    )


def refused(words):
    return condition("QuotaReserved", "False", "Pending", words)


def admitted(owner, *conditions):
    usage = {"name": "main", "flavors": {GPU: "a100"}, "resourceUsage": {GPU: "8"}}
    admission = {"clusterQueue": "research", "podSetAssignments": [usage]}
    return workload(
        owner, condition("QuotaReserved"), condition("Admitted"), *conditions, admission=admission
    )


def queues(used=0, **spec):
    def rows(**row):
        return [{"name": "a100", "resources": [{"name": GPU} | row]}]

    spec["resourceGroups"] = [{"coveredResources": [GPU], "flavors": rows(nominalQuota="8")}]
    status = {"flavorsReservation": rows(total=str(used)), "reservingWorkloads": used // 8}
    return [
        thing(KUEUE, "ClusterQueue", "research", None, spec=spec, status=status),
        thing(KUEUE, "LocalQueue", "main", spec={"clusterQueue": "research"}),
    ]


def pod(owner, name="train-abcde", unscheduled=None, **spec):
    if unscheduled:
        status = {"phase": "Pending", "conditions": [condition("PodScheduled", "False", "", unscheduled)]}
    else:
        main = {"name": "main", "ready": True, "state": {"running": {"startedAt": EARLIER}}}
        status = {"phase": "Running", "conditions": [condition("Ready")], "containerStatuses": [main]}
        spec["nodeName"] = "gpu-1"
    return thing("v1", "Pod", name, owner=owner, spec=pod_spec(**spec), status=status)


def node(name="gpu-1", gpus=8, labels=None, **spec):
    status = {"allocatable": {GPU: str(gpus), "pods": "110"}, "conditions": [condition("Ready")]}
    return thing("v1", "Node", name, None, metadata={"labels": labels or {}}, spec=spec, status=status)


def event(about, reason, message, kind="Warning"):
    involved = {"kind": about["kind"]} | {key: about["metadata"][key] for key in ("name", "uid")}
    said = {"type": kind, "reason": reason, "message": message, "lastTimestamp": NOW}
    return thing("v1", "Event", f"{involved['name']}.{reason}", involvedObject=involved, **said)


def export_of(*objects, unread=(), **header):
    every = map(kinds.qualified, (*exported_kinds(), kinds.EVENT))
    listed = {kind: "" for kind in every if kind.partition(".")[0] not in unread}
    head = {"apiVersion": "mlconform.dev/v1", "kind": "ClusterState", "time": NOW, "listed": listed, **header}
    return {"apiVersion": "v1", "kind": "List", "items": [head, *objects]}


def state_of(folder, *objects, **header):
    (file := folder / "state.json").write_text(json.dumps(export_of(*objects, **header)))
    return read_state(str(file))


def cause_of(folder, *objects, name="job/train", **header):
    state = state_of(folder, *objects, **header)
    return diagnose(state, named_object(state, name)).cause

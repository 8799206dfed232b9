"""Times `mlconform explain` of one waiting job, beside few Workloads and beside many in its own queue."""

import json
import subprocess
import time
from statistics import median
from typing import Any

from benchmarks.measure import OURS, ROUNDS, Figures, send_each, settle
from harness.lab import Lab
from harness.lab.cluster.api import kube_object, path_to
from harness.lab.faults.tools import kueue_configured, lab_api, until

_KUEUE, _NAME = "kueue.x-k8s.io/v1beta2", "crowd"
_MAIN = {"name": "main", "image": "example", "resources": {"requests": {"cpu": "1"}}}
_POD = {"spec": {"restartPolicy": "Never", "containers": [_MAIN]}}


def _workload(number: int) -> dict[str, Any]:
    spec = {"queueName": _NAME, "podSets": [{"name": "main", "count": 1, "template": _POD}]}
    return kube_object(_KUEUE, "Workload", f"other-{number}", _NAME, spec=spec)


def _seconds() -> float:
    began = time.monotonic()
    command = [*OURS, "explain", "job/one", "--namespace", _NAME, "--target", "lab", "--json"]
    [job] = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)["jobs"]
    assert job["cause"] == "quota-in-use" and job["holders"], job
    return time.monotonic() - began


def explain(lab: Lab, few: int = 50, many: int = 5000, idle: bool = True) -> Figures:
    """Twenty of them hold the quota, and the rest wait. All are just like the job."""
    flavors = [{"name": _NAME, "resources": [{"name": "cpu", "nominalQuota": 20}]}]
    spec = {"namespaceSelector": {}, "resourceGroups": [{"coveredResources": ["cpu"], "flavors": flavors}]}
    queue = kube_object(_KUEUE, "ClusterQueue", _NAME, spec=spec)
    local = kube_object(_KUEUE, "LocalQueue", _NAME, _NAME, spec={"clusterQueue": _NAME})
    job = kube_object("batch/v1", "Job", "one", _NAME, spec={"template": _POD})
    job["metadata"]["labels"] = {"kueue.x-k8s.io/queue-name": _NAME}
    with lab.use(["kueue"], say=print), kueue_configured(lab, {"waitForPodsReady": {"timeout": "10h"}}):
        api, times = lab_api(lab), list[float]()

        def waiting() -> int:
            status = api.get(path_to(queue)).get("status", {})
            return int(status["pendingWorkloads"]) if status.get("admittedWorkloads") == 20 else 0

        for obj in (
            kube_object("v1", "Namespace", _NAME),
            kube_object(_KUEUE, "ResourceFlavor", _NAME),
            queue,
            local,
        ):
            api.create(obj)
        for first, count in ((0, few), (few, many)):
            send_each(api.create, map(_workload, range(first, count)))
            if not first:
                until("the quota to be taken", waiting)
                api.create(job)
            until("Kueue to see them all", lambda count=count: waiting() == count - 19, 1200)  # type: ignore[misc]
            if idle:
                settle()
            times.append(median(_seconds() for _ in range(ROUNDS)))
            yield f"explain of one job beside {count:,} Workloads, s", times[-1], None
    yield f"Beside {many:,}, as a multiple of that beside {few}", times[1] / times[0], 2

"""The least that preempt-then-resume can take on a cluster: a free payload, watches, and no harness.

Usage: python benchmarks/floor.py KUBECONFIG IMAGE STORAGE_CLASS. Prints the seconds from submit to resume.
"""

import json
import sys
import time
import uuid
from collections.abc import Callable
from typing import Any

from kubernetes import client, config

Object = dict[str, Any]
KUEUE, TRAINER = "/apis/kueue.x-k8s.io/v1beta2", "/apis/trainer.kubeflow.org/v1alpha1"
# It writes a checkpoint if there is none, says which it did, and waits for SIGTERM.
PAYLOAD = "trap 'exit 143' TERM; [ -e /data/ckpt ] && echo resumed || { : > /data/ckpt; echo saved; }; sleep 600 & wait"

kubeconfig, image, storage_class = sys.argv[1:]
settings = client.Configuration()
config.load_kube_config(kubeconfig, client_configuration=settings)
http = client.ApiClient(settings).rest_client.pool_manager
name = f"floor-{uuid.uuid4().hex[:8]}"
inside = f"namespaces/{name}"
made: list[str] = []


def call(method: str, path: str, body: Object | None = None, *, stream: bool = False) -> Any:
    headers = {"Content-Type": "application/json"}
    data = json.dumps(body) if body else None
    return http.request(
        method, settings.host + path, body=data, headers=headers, preload_content=not stream, timeout=120
    )


def create(path: str, kind: str, own_name: str, labels: Object | None = None, **fields: Any) -> None:
    version = path.split("/namespaces")[0].removeprefix("/apis/").removeprefix("/api/")
    version = "/".join(version.split("/")[: 2 if "/apis/" in path else 1])
    body = {
        "apiVersion": version,
        "kind": kind,
        "metadata": {"name": own_name, "labels": labels or {}},
        **fields,
    }
    end = time.monotonic() + 10
    while (reply := call("POST", path, body)).status != 201:  # admission's caches lag a little
        if time.monotonic() > end:
            sys.exit(reply.data.decode())
        time.sleep(0.02)
    made.append(f"{path}/{own_name}")


def watch(path: str, wanted: Callable[[Object], object]) -> Object:
    response = call("GET", f"{path}?watch=true", stream=True)
    found: Object = next(obj for line in response if wanted(obj := json.loads(line)["object"]))
    response.close()
    return found


def is_true(obj: Object, kind: str) -> bool:
    return any(
        (c["type"], c["status"]) == (kind, "True") for c in obj.get("status", {}).get("conditions", [])
    )


def running(prefix: str, other_than: str = "") -> str:
    def wanted(pod: Object) -> bool:
        fresh = pod["metadata"]["name"] != other_than and "deletionTimestamp" not in pod["metadata"]
        return fresh and pod["metadata"]["name"].startswith(prefix) and pod["status"]["phase"] == "Running"

    return str(watch(f"/api/v1/{inside}/pods", wanted)["metadata"]["name"])


def first_line(pod: str) -> str:
    response = call("GET", f"/api/v1/{inside}/pods/{pod}/log?follow=true", stream=True)
    line: bytes = next(iter(response))
    response.close()
    return line.decode().strip()


def pod_template(script: str, *, volume: bool) -> Object:
    container: Object = {"name": "node", "image": image, "command": ["sh", "-c", script]}
    container["resources"] = {"limits": {"nvidia.com/gpu": "1"}}
    spec: Object = {"restartPolicy": "Never", "containers": [container]}
    if volume:
        container["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
        spec["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    return {"metadata": {"labels": {"app": "floor"}}, "spec": spec}


def prepare() -> None:
    create("/api/v1/namespaces", "Namespace", name)
    create(f"{KUEUE}/resourceflavors", "ResourceFlavor", name)
    for queue, quota, priority in (("inference", "1", 1000), ("training", "0", 10)):
        flavor = {"name": name, "resources": [{"name": "nvidia.com/gpu", "nominalQuota": quota}]}
        spec = {
            "namespaceSelector": {},
            "cohortName": name,
            "preemption": {"reclaimWithinCohort": "Any" if queue == "inference" else "Never"},
            "resourceGroups": [{"coveredResources": ["nvidia.com/gpu"], "flavors": [flavor]}],
        }
        create(f"{KUEUE}/clusterqueues", "ClusterQueue", f"{name}-{queue}", spec=spec)
        create(f"{KUEUE}/workloadpriorityclasses", "WorkloadPriorityClass", f"{name}-{queue}", value=priority)
        create(f"{KUEUE}/{inside}/localqueues", "LocalQueue", queue, spec={"clusterQueue": f"{name}-{queue}"})
    claim = {"accessModes": ["ReadWriteMany"], "storageClassName": storage_class}
    claims = f"/api/v1/{inside}/persistentvolumeclaims"
    create(
        claims, "PersistentVolumeClaim", "data", spec=claim | {"resources": {"requests": {"storage": "1Gi"}}}
    )
    job = {
        "metadata": {"labels": {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}},
        "spec": {"template": pod_template(PAYLOAD, volume=True)},
    }
    template = {"spec": {"replicatedJobs": [{"name": "node", "template": job}]}}
    runtime = {"mlPolicy": {"numNodes": 1}, "template": template}
    create(f"{TRAINER}/{inside}/trainingruntimes", "TrainingRuntime", "free", spec=runtime)
    watch(claims, lambda obj: obj["status"].get("phase") == "Bound")
    watch(
        f"{KUEUE}/{inside}/localqueues",
        lambda obj: obj["metadata"]["name"] == "training" and is_true(obj, "Active"),
    )


def queued(queue: str) -> Object:
    return {"kueue.x-k8s.io/queue-name": queue, "kueue.x-k8s.io/priority-class": f"{name}-{queue}"}


def submit_to_resume() -> float:
    began = time.monotonic()
    runtime = {"name": "free", "kind": "TrainingRuntime"}
    create(
        f"{TRAINER}/{inside}/trainjobs", "TrainJob", "train", queued("training"), spec={"runtimeRef": runtime}
    )
    first = running("train")
    assert first_line(first) == "saved"
    holder = {
        "suspend": True,
        "template": pod_template("trap 'exit 143' TERM; sleep 600 & wait", volume=False),
    }
    create(f"/apis/batch/v1/{inside}/jobs", "Job", "preemptor", queued("inference"), spec=holder)
    running("preemptor")
    call("DELETE", made.pop(), {"propagationPolicy": "Background"})
    assert first_line(running("train", other_than=first)) == "resumed"
    return time.monotonic() - began


try:
    prepare()
    print(f"{submit_to_resume():.3f}")
finally:
    for path in reversed(made):
        call("DELETE", path, {"propagationPolicy": "Background"})
    end = time.monotonic() + 120
    while any(call("GET", path).status != 404 for path in made) and time.monotonic() < end:
        time.sleep(0.5)

"""Somebody else's objects, which the lab's cluster holds before any run."""

from typing import Any

Object = dict[str, Any]
KUEUE = "kueue.x-k8s.io/v1beta2"
RESIDENT = "production"
OWN_RUNTIME = "lab-runtime"

# A user's own training script, in the style of Hugging Face's: it knows nothing of the harness.
OWN_SCRIPT = """\
import glob, json, os, signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
step, weight = 0, 0.0
saved = [json.load(open(file)) for file in glob.glob("/ckpt/checkpoint-*/trainer_state.json")]
if saved:
    step, weight = max(saved)
    print(f"Resuming from /ckpt/checkpoint-{step}", flush=True)
while True:
    step, weight = step + 1, weight - 0.1 * (weight - 3)
    if step % 5 == 0:
        os.makedirs(f"/ckpt/checkpoint-{step}", exist_ok=True)
        with open("/ckpt/state.tmp", "w") as file:
            json.dump([step, weight], file)
        os.replace("/ckpt/state.tmp", f"/ckpt/checkpoint-{step}/trainer_state.json")
    time.sleep(0.05)
"""


def thing(api_version: str, kind: str, name: str, namespace: str | None = None, **body: Any) -> Object:
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


def resident_queue(name: str, accelerators: int, *, owner: bool) -> Object:
    quotas = {"cpu": "400m", "memory": "1Gi", "nvidia.com/gpu": str(accelerators)}
    rows = [
        {"name": key, "nominalQuota": quota} | ({"borrowingLimit": "0"} if owner else {})
        for key, quota in quotas.items()
    ]
    spec = {
        "namespaceSelector": {},
        "cohortName": RESIDENT,
        "preemption": {"reclaimWithinCohort": "Any" if owner else "Never"},
        "resourceGroups": [
            {"coveredResources": list(quotas), "flavors": [{"name": RESIDENT, "resources": rows}]}
        ],
    }
    return thing(KUEUE, "ClusterQueue", name, spec=spec)


def resident_service(image: str, name: str = "ranker", peak: int = 2) -> Object:
    amounts = {"cpu": "100m", "memory": "64Mi", "nvidia.com/gpu": "1"}
    container = {
        "name": "kserve-container",
        "image": image,
        "resources": {"requests": amounts, "limits": amounts},
    }
    # Scaled to zero, so that it costs the lab nothing.
    predictor = {"minReplicas": 0, "maxReplicas": peak, "containers": [container]}
    service = thing(
        "serving.kserve.io/v1beta1", "InferenceService", name, RESIDENT, spec={"predictor": predictor}
    )
    service["metadata"] |= {
        "labels": {"kueue.x-k8s.io/queue-name": "inference", "kueue.x-k8s.io/priority-class": RESIDENT},
        "annotations": {
            "serving.kserve.io/deploymentMode": "Standard",
            "serving.kserve.io/autoscalerClass": "none",
        },
    }
    return service


def own_runtime(image: str, name: str = OWN_RUNTIME, script: str = OWN_SCRIPT) -> Object:
    locked_down = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    pod = {
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": 65532,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [
            {
                "name": "node",
                "image": image,
                "command": ["python3", "-c", script],
                "securityContext": locked_down,
            }
        ],
    }
    job = {
        "metadata": {"labels": {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}},
        "spec": {"backoffLimit": 0, "template": {"spec": pod}},
    }
    spec = {
        "mlPolicy": {"numNodes": 1},
        "template": {"spec": {"replicatedJobs": [{"name": "node", "template": job}]}},
    }
    return thing("trainer.kubeflow.org/v1alpha1", "ClusterTrainingRuntime", name, spec=spec)


def cluster_objects(image: str) -> list[Object]:
    """Somebody else's queues and service, for C25 to audit, and a runtime of their own for C21."""
    queues = {
        "inference": resident_queue("inference", 2, owner=True),
        "training": resident_queue("training", 2, owner=False),
    }
    return [
        thing("v1", "Namespace", RESIDENT),
        thing(KUEUE, "ResourceFlavor", RESIDENT),
        thing(KUEUE, "WorkloadPriorityClass", RESIDENT, value=1000),
        *queues.values(),
        *(thing(KUEUE, "LocalQueue", name, RESIDENT, spec={"clusterQueue": name}) for name in queues),
        resident_service(image),
        own_runtime(image),
    ]

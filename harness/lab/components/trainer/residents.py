"""A training runtime of a user's own, which the lab holds before any run."""

from harness.lab.cluster.api import Object, kube_object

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
    step, weight = step + 1, weight - 0.001 * (weight - 3)
    print(f"step={step} loss={(weight - 3) ** 2!r}", flush=True)
    if step % 5 == 0:
        os.makedirs(f"/ckpt/checkpoint-{step}", exist_ok=True)
        with open("/ckpt/state.tmp", "w") as file:
            json.dump([step, weight], file)
        os.replace("/ckpt/state.tmp", f"/ckpt/checkpoint-{step}/trainer_state.json")
    time.sleep(0.05)
"""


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
    return kube_object("trainer.kubeflow.org/v1alpha1", "ClusterTrainingRuntime", name, spec=spec)

"""A training runtime of a user's own, which the lab holds before any run."""

from harness.lab.cluster.api import Object, kube_object

OWN_RUNTIME = "lab-runtime"

# A user's own training script, in the style of Hugging Face's: it knows nothing of the harness.
OWN_SCRIPT = """\
import glob, json, os, signal, socket, sys, time
signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
step, weight = 0, 0.0
saved = [json.load(open(file)) for file in glob.glob("/ckpt/checkpoint-*/trainer_state.json")]
if saved:
    step, weight = max(saved)
    print(f"Resuming from /ckpt/checkpoint-{step}", flush=True)
rank, nodes = int(os.environ.get("PET_NODE_RANK", 0)), int(os.environ.get("PET_NNODES", 1))
server, peers = socket.create_server(("", 29500)), []
while len(peers) < (1 if rank else nodes - 1):
    try:
        peers.append(socket.create_connection((os.environ["PET_MASTER_ADDR"], 29500)) if rank else server.accept()[0])
        peers[-1].settimeout(10)
    except OSError:
        time.sleep(0.2)
while True:
    for peer in peers:
        peer.sendall(b".")
        if not peer.recv(1):
            time.sleep(10)
            sys.exit("A rank has gone")
    step, weight = step + 1, weight - 0.001 * (weight - 3)
    print(f"step={step} loss={(weight - 3) ** 2!r}", flush=True)
    if step % 5 == 0 and not rank:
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


def recovering(runtime: Object) -> Object:
    """The runtime with Trainer's torch policy, and the restart settings that the manual recommends."""
    from harness.kube.inventory.restarts import (
        JOB_SETTINGS,
        failure_policy,
    )  # every use of the lab imports this file

    job_set = runtime["spec"]["template"]["spec"]
    job = job_set["replicatedJobs"][0]["template"]["spec"]
    runtime["spec"]["mlPolicy"]["torch"] = {}
    job_set["failurePolicy"] = failure_policy()
    job |= JOB_SETTINGS
    job["template"]["spec"] |= {"restartPolicy": "Never", "terminationGracePeriodSeconds": 5}
    return runtime

"""The user's side of C21 and C85: a script, and a manifest of each kind that runs it."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

from harness.kube.inventory.restarts import JOB_SETTINGS, failure_policy
from harness.lab.cluster.api import kube_object
from harness.lab.cluster.images import PYTHON
from harness.lab.components.trainer.residents import own_runtime

SCRIPTS = Path(__file__).parent / "scripts"
MANUAL = (Path(__file__).parents[2] / "docs/recovery.md").read_text()
LOCKED_DOWN = {
    "securityContext": {
        "runAsNonRoot": True,
        "runAsUser": 65532,
        "seccompProfile": {"type": "RuntimeDefault"},
    },
    "terminationGracePeriodSeconds": 3,
}
THEIR_QUEUE = {"kueue.x-k8s.io/queue-name": "theirs", "team": "research"}


def command(flaw="none"):
    return ["python3", "-c", (SCRIPTS / "train.py").read_text(), flaw]


def target(**keys):
    own = {"name": None, "checkpoint_pattern": r"step-(\d+)/done\.json$"} | keys
    return {"cluster": {"namespace": "default", "own_runtime": own}}


def pod(name="main", image=PYTHON, env=None, **spec):
    variables = [{"name": key, "value": value} for key, value in (env or {}).items()]
    container = {"name": name, "image": image, "command": command(), "env": variables}
    return {"spec": {"containers": [container], **LOCKED_DOWN, **spec}}


def indexed(master, **spec):
    """For four nodes."""
    env = {"PET_NNODES": "4", "PET_MASTER_ADDR": master}
    template = pod(env=env, restartPolicy="Never", **spec)
    index = {"fieldRef": {"fieldPath": "metadata.annotations['batch.kubernetes.io/job-completion-index']"}}
    template["spec"]["containers"][0]["env"].append({"name": "PET_NODE_RANK", "valueFrom": index})
    return {"completionMode": "Indexed", "completions": 4, "parallelism": 4, "template": template}


def manifests(kind):
    def named(version, name, spec):
        job = kube_object(version, name, "tune", "research", spec=spec)
        job["metadata"]["labels"] = dict(THEIR_QUEUE)
        return job

    if kind == "job":
        return [named("batch/v1", "Job", indexed("tune-0.ranks.research.svc", subdomain="ranks"))]
    if kind == "jobset":
        jobs = [{"name": "workers", "template": {"spec": indexed("tune-workers-0-0.tune") | JOB_SETTINGS}}]
        return [
            named(
                "jobset.x-k8s.io/v1alpha2",
                "JobSet",
                {"replicatedJobs": jobs, "failurePolicy": failure_policy()},
            )
        ]
    if kind == "pytorchjob":
        replicas = {
            name: {"replicas": count, "template": pod("pytorch")}
            for name, count in (("Master", 1), ("Worker", 3))
        }
        return [named("kubeflow.org/v1", "PyTorchJob", {"pytorchReplicaSpecs": replicas})]
    runtime = own_runtime(PYTHON, "beside-it")
    runtime["spec"]["mlPolicy"]["torch"] = {}
    spec = {"runtimeRef": {"name": "beside-it"}, "trainer": {"numNodes": 4, "command": command()}}
    return [runtime, named("trainer.kubeflow.org/v1alpha1", "TrainJob", spec)]


def written(folder, objects):
    file = folder / f"{objects[-1]['kind'].lower()}.yaml"
    file.write_text(yaml.safe_dump_all(objects))
    return str(file)


def side_by_side(mlconform, case, targets, at_once=4):
    """One run for each target, by its name. They mostly wait."""
    with ThreadPoolExecutor(at_once) as pool:
        return dict(
            zip(
                targets,
                pool.map(lambda one: mlconform("run", case, target=one), targets.values()),
                strict=True,
            )
        )

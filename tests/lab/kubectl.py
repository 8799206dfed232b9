"""The lab's own kubectl, so that these tests see the cluster as a user would and not through our clients."""

import json
import subprocess
import time

PYTHON = "mlconform.local/python:lab"


def eventually(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still {value!r} after {seconds} s"
        time.sleep(0.2)
    return value


def pod(name, *command, image=PYTHON, pool=None, claim=None, container=None, **spec):
    main = {"name": "main", "image": image, "command": list(command or ["sleep", "600"]), **(container or {})}
    if pool:
        spec["nodeSelector"] = {f"lab.mlconform.dev/pool-{pool}": "true"}
    if claim:
        main["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
        spec["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": claim}}]
    usual = {
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 1,
        "securityContext": {"runAsUser": 4321},
    }
    metadata = {"name": name, "labels": {"app": name}}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata,
        "spec": {"containers": [main], **usual, **spec},
    }


def manifest(api_version, kind, name, **spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def claim(name):
    storage = {"requests": {"storage": "1Gi"}}
    return manifest("v1", "PersistentVolumeClaim", name, accessModes=["ReadWriteMany"], resources=storage)


class Kubectl:
    def __init__(self, lab, namespace="default"):
        self.info = lab.started("cluster").info
        self.namespace = namespace
        self._argv = [
            self.info["kubectl"],
            "--kubeconfig",
            lab.kubeconfig,
            "--cache-dir",
            lab.folder / "kubectl",
        ]

    def attempt(self, *args, objects=()):
        text = "\n".join(map(json.dumps, objects))
        argv = [*self._argv, "--namespace", self.namespace, *args]
        return subprocess.run(argv, input=text, capture_output=True, text=True, timeout=600)

    def __call__(self, *args, objects=()):
        done = self.attempt(*args, objects=objects)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def apply(self, *objects):
        self("apply", "-f", "-", objects=objects)

    def refusal(self, body):
        done = self.attempt("create", "--dry-run=server", "-f", "-", objects=[body])
        return done.stderr if done.returncode else ""

    def get(self, *what):
        return json.loads(self("get", *what, "-o", "json"))

    def ready(self, *what):
        self("wait", "--for=condition=Ready", "--timeout=120s", *what)

    def sh(self, name, script):
        return self("exec", name, "--", "sh", "-ec", script).strip()

    def output_of(self, body):
        """Runs a pod to its end and returns its log."""
        name = body["metadata"]["name"]
        self.apply(body)
        eventually(lambda: self.get("pod", name)["status"]["phase"] in ("Succeeded", "Failed"), 600)
        return self("logs", name).strip()

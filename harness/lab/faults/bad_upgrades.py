"""Upgrade commands for C29's faults: the lab's own upgrade, and then a mishap. Usage: LAB_FOLDER MISHAP."""

import sys

from harness.kube.labels import RUN_LABEL
from harness.lab.faults.tools import admin
from harness.lab.lab import Lab

_KUEUE = "/apis/kueue.x-k8s.io/v1beta2"


def main(lab: Lab, mishap: str) -> None:
    lab.control("kueue", "kueue_other_stack")
    client = admin(lab)
    if mishap == "stop":
        lab.control("cluster", "stop", name="kueue")
    for queue in client.items(f"{_KUEUE}/clusterqueues", labelSelector=RUN_LABEL) if mishap == "hold" else ():
        client.send(
            "PATCH", f"{_KUEUE}/clusterqueues/{queue['metadata']['name']}", {"spec": {"stopPolicy": "Hold"}}
        )
    for namespace in client.items("/api/v1/namespaces", labelSelector=RUN_LABEL):
        scope = f"namespaces/{namespace['metadata']['name']}"
        if mishap == "replace-predictors":
            client.send("DELETE", f"/api/v1/{scope}/pods", labelSelector="component=predictor")
        for workload in client.items(f"{_KUEUE}/{scope}/workloads") if mishap == "lose-workloads" else ():
            path = f"{_KUEUE}/{scope}/workloads/{workload['metadata']['name']}"
            client.send("PATCH", path, {"metadata": {"finalizers": None}})
            client.send("DELETE", path)


if __name__ == "__main__":
    main(Lab(sys.argv[1]), sys.argv[2])

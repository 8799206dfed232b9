"""Times `mlconform check` on any number of queues."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import yaml

_KUEUE = "kueue.x-k8s.io/v1beta2"


def team(name: str) -> list[dict[str, Any]]:
    """A queue in the one cohort, with a job that must borrow."""
    rows = [
        {"name": resource, "nominalQuota": quota}
        for resource, quota in (("cpu", 32), ("memory", "256Gi"), ("nvidia.com/gpu", 8))
    ]
    groups = [
        {"coveredResources": [row["name"] for row in rows], "flavors": [{"name": "gpu", "resources": rows}]}
    ]
    spec = {
        "namespaceSelector": {},
        "cohortName": "all",
        "preemption": {"reclaimWithinCohort": "Any"},
        "resourceGroups": groups,
    }
    container = {"name": "main", "image": "example", "resources": {"limits": {"cpu": 8, "nvidia.com/gpu": 4}}}
    job = {"parallelism": 3, "template": {"spec": {"restartPolicy": "Never", "containers": [container]}}}
    metadata = {"name": name, "namespace": name}
    return [
        {"apiVersion": _KUEUE, "kind": "ClusterQueue", "metadata": {"name": name}, "spec": spec},
        {"apiVersion": _KUEUE, "kind": "LocalQueue", "metadata": metadata, "spec": {"clusterQueue": name}},
        {
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": metadata | {"labels": {"kueue.x-k8s.io/queue-name": name}},
            "spec": job,
        },
    ]


def seconds(queues: int, *options: str) -> float:
    flavor = {"apiVersion": _KUEUE, "kind": "ResourceFlavor", "metadata": {"name": "gpu"}}
    with tempfile.TemporaryDirectory() as folder:
        objects = [flavor, *(one for number in range(queues) for one in team(f"team-{number}"))]
        Path(folder, "queues.yaml").write_text(yaml.safe_dump_all(objects))
        began = time.monotonic()
        subprocess.run(
            [sys.executable, "-m", "harness", "check", folder, *options],
            check=True,
            stdout=subprocess.DEVNULL,
        )
        return time.monotonic() - began

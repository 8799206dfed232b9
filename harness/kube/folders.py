"""Removes a run's folder from a claim that the user lent. Only a pod can do that."""

import threading
from contextlib import suppress
from pathlib import Path

from harness.core.errors import Inconclusive
from harness.core.ledger import Ledger
from harness.core.nested import dig
from harness.core.run import Run
from harness.core.target import Target
from harness.kube.client import KubeClient, KubeError
from harness.kube.kinds import QUEUE_LABEL, RUN_LABEL
from harness.kube.objects import Object, label, name_of, say_conditions
from harness.kube.pod_spec import Program, pod_manifest
from harness.kube.site import Site
from harness.kube.watch import Watch

_REMOVE = "import os, shutil, sys; os.path.isdir(sys.argv[1]) and shutil.rmtree(sys.argv[1])"


def clear_folder(client: KubeClient, target: Target, facts: dict[str, Object], marker: Object) -> None:
    """`marker` is the ConfigMap that is named after the folder. The pod carries the same run's labels."""
    run_id, folder = label(marker, RUN_LABEL), name_of(marker)
    site = Site(client, Run(run_id, target, Ledger(run_id), Path(), facts=facts))
    site.namespace, name = marker["metadata"]["namespace"], f"{folder}-clear"
    labels = {QUEUE_LABEL: site.settings.queues.training} if site.settings.queues else {}
    pod = pod_manifest(site, name, Program(claim=marker["data"]["claim"]), folder, labels)
    pod["spec"]["containers"][0]["command"] = ["python3", "-c", _REMOVE, f"/data/{folder}"]
    changed = threading.Condition()
    watch = Watch(client, changed, site.path("Pod"), {"fieldSelector": f"metadata.name={name}"})

    def seen() -> Object:
        return next(iter(watch.seen.values()), {})

    try:
        if not watch.live:  # a sweep that was itself killed may have left one
            client.send("POST", site.path("Pod"), pod)
        with changed:
            seconds = target.deadline("cluster.start").seconds
            changed.wait_for(lambda: dig(seen(), "status", "phase") in ("Succeeded", "Failed"), seconds)
        outcome = seen()
        with suppress(KubeError):
            client.send("DELETE", site.path("Pod", name))
        with changed:
            gone = changed.wait_for(lambda: not watch.live, target.deadline("cluster.delete").seconds)
    finally:
        watch.close()
    if dig(outcome, "status", "phase") != "Succeeded" or not gone:
        where = f"folder {folder} on claim {marker['data']['claim']}"
        raise Inconclusive(f"pod {name} did not remove {where} and go: {say_conditions(outcome)}")

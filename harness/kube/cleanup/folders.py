"""Removes a run's folder from a claim that the user lent. Only a pod can do that."""

import json
import threading
from collections.abc import Callable
from pathlib import Path

from harness.core.errors import Inconclusive
from harness.core.ownership.ledger import Ledger, LedgerEntry
from harness.core.run import Run
from harness.core.support.nested import dig
from harness.core.target import Target
from harness.kube.api.client import KubeClient
from harness.kube.api.discovery import Routes
from harness.kube.api.watch import Watch
from harness.kube.case.queueing import lent_queue_labels
from harness.kube.case.run_scope import RunScope, entry_for
from harness.kube.labels import RUN_LABEL
from harness.kube.objects import Object, label, name_of, say_conditions
from harness.kube.pods.spec import Program, pod_manifest

_REMOVE = "import os, shutil, sys; os.path.isdir(sys.argv[1]) and shutil.rmtree(sys.argv[1])"


def clear_folder(
    client: KubeClient, target: Target, routes: Routes, marker: Object, remove: Callable[[LedgerEntry], None]
) -> None:
    """`marker` is the ConfigMap that is named after the folder. The pod carries the same run's labels."""
    run_id, folder, claim = label(marker, RUN_LABEL), name_of(marker), marker["data"]["claim"]
    facts = {"served": routes.served}
    scope = RunScope(client, Run(run_id, target, Ledger(run_id), Path(), facts={"cluster": facts}))
    scope.namespace, name = marker["metadata"]["namespace"], f"{folder}-clear"
    # It goes through the queue that the case's own pods did.
    labels = lent_queue_labels(scope.settings) | json.loads(marker["data"].get("labels", "{}"))
    program = Program(command=["python3", "-c", _REMOVE, f"/data/{folder}"], claim=claim)
    pod = pod_manifest(scope, name, program, folder, labels)
    changed = threading.Condition()
    watch = Watch(client, changed, scope.path("Pod"), {"fieldSelector": f"metadata.name={name}"})

    def seen() -> Object:
        return next(iter(watch.seen.values()), {})

    try:
        if not watch.live:  # a sweep that was itself killed may have left one
            client.send("POST", scope.path("Pod"), pod)
        with changed:
            seconds = target.deadline("cluster.start").seconds
            changed.wait_for(lambda: dig(seen(), "status", "phase") in ("Succeeded", "Failed"), seconds)
        outcome = seen()
    finally:
        watch.close()
    remove(entry_for(client, scope.path("Pod", name), pod))
    if dig(outcome, "status", "phase") != "Succeeded":
        raise Inconclusive(
            f"pod {name} did not remove folder {folder} on claim {claim}: {say_conditions(outcome)}"
        )

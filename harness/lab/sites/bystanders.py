"""For tests: whether a run left the bystanders of the staged site alone."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from harness.core.ownership.names import random_tag
from harness.core.support.nested import dig
from harness.lab.cluster.api import LabApi, kube_object, path_to
from harness.lab.cluster.images import PAUSE
from harness.lab.components.kueue.residents import KUEUE
from harness.lab.components.sites.neighbours import ROOMY, conditions_of, record
from harness.lab.lab import Lab

_HELD_UP_SECONDS = 30


@contextmanager
def watching(lab: Lab) -> Iterator[list[str]]:
    """Gives a list that afterwards says each way in which the bystanders were disturbed meanwhile."""
    started = lab.started("cluster")
    assert started and "site" in started.info, "No site is staged."
    api, namespace = LabApi.of(started), started.info["bystanders"]
    before, done, disturbances = record(api, namespace), threading.Event(), list[str]()
    with ThreadPoolExecutor(1) as background:
        held_up = background.submit(_first_held_up, api, namespace, done)
        try:
            yield disturbances
        finally:
            done.set()
    after = record(api, namespace)
    disturbances += [
        f"{name}: {key} was {value} and is {dig(after, name, key)}"
        for name, facts in before.items()
        for key, value in facts.items()
        if dig(after, name, key) != value
    ]
    disturbances += filter(None, [held_up.result()])


def _first_held_up(api: LabApi, namespace: str, done: threading.Event) -> str | None:
    """The queued bystander waits anyway, so a Workload that fits is submitted twice a second."""
    pod = {"containers": [{"name": "main", "image": PAUSE}], "restartPolicy": "Never"}
    spec = {"queueName": ROOMY, "podSets": [{"name": "main", "count": 1, "template": {"spec": pod}}]}
    while True:
        workload = api.create(
            kube_object(KUEUE, "Workload", f"punctual-{random_tag(6)}", namespace, spec=spec)
        )
        began = time.monotonic()
        try:
            while "Admitted" not in (conditions := conditions_of(api.get(path_to(workload)))):
                said = dig(conditions, "QuotaReserved", "message", default="")
                if "waiting for all admitted" in said or time.monotonic() - began > _HELD_UP_SECONDS:
                    return f"A Workload that fits its queue was held up: {said or 'Kueue never looked at it'}"
                time.sleep(0.05)
        finally:
            api.delete(path_to(workload))
        if done.wait(0.5):
            return None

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
from harness.lab.components.sites import neighbours as kueue
from harness.lab.components.sites.neighbours import ROOMY, conditions_of
from harness.lab.components.volcano import neighbours as volcano
from harness.lab.lab import Lab
from harness.lab.sites import components_of

_HELD_UP_SECONDS = 30


@contextmanager
def watching(lab: Lab, *, submitting: bool = True) -> Iterator[list[str]]:
    """Gives a list that afterwards says each way in which the bystanders were disturbed meanwhile.

    A test that restarts the scheduler turns `submitting` off, since no work can be submitted then.
    """
    started = lab.started("cluster")
    assert started and "site" in started.info, "No site is staged."
    api, namespace = LabApi.of(started), started.info["bystanders"]
    on_volcano = "volcano" in components_of(started.info["site"])
    record, held_up_once = (volcano.record, volcano.held_up) if on_volcano else (kueue.record, _held_up)
    before, done, disturbances = record(api, namespace), threading.Event(), list[str]()

    def first_held_up() -> str | None:
        """The queued bystander waits anyway, so work that fits is submitted twice a second."""
        while not (words := held_up_once(api, namespace, _HELD_UP_SECONDS)) and not done.wait(0.5):
            pass
        return words

    with ThreadPoolExecutor(1) as background:
        held_up = background.submit(first_held_up if submitting else lambda: None)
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


def _held_up(api: LabApi, namespace: str, seconds: float) -> str | None:
    pod = {"containers": [{"name": "main", "image": PAUSE}], "restartPolicy": "Never"}
    spec = {"queueName": ROOMY, "podSets": [{"name": "main", "count": 1, "template": {"spec": pod}}]}
    workload = api.create(kube_object(KUEUE, "Workload", f"punctual-{random_tag(6)}", namespace, spec=spec))
    began = time.monotonic()
    try:
        while "Admitted" not in (conditions := conditions_of(api.get(path_to(workload)))):
            said = dig(conditions, "QuotaReserved", "message", default="")
            if "waiting for all admitted" in said or time.monotonic() - began > seconds:
                return f"A Workload that fits its queue was held up: {said or 'Kueue never looked at it'}"
            time.sleep(0.05)
        return None
    finally:
        api.delete(path_to(workload))

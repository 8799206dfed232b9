from copy import deepcopy

import pytest

from harness.queues.plan.mere_waiting import merely_waits
from harness.queues.plane.queues import LiveQueues

IN_USE = (
    "couldn't assign flavors to pod set main: insufficient unused quota for gpu in flavor a, 2 more needed"
)


def queues(quota=(("gpu", 4), ("cpu", 8)), topology=None, more_groups=(), **spec):
    live = object.__new__(LiveQueues)
    rows = [{"name": name, "nominalQuota": amount} for name, amount in quota]
    groups = [{"flavors": [{"name": "a", "resources": rows}]}, *more_groups]
    live.queues, live._locals = {"q": {"resourceGroups": groups, **spec}}, {"ml/q": "q"}
    live.flavors = {"a": {"topologyName": topology}}
    return live


def waiting(words=IN_USE, sets=1, **asked):
    return {
        "metadata": {"namespace": "ml"},
        "spec": {"queueName": "q", "podSets": [{"count": 2}] * sets},
        "status": {
            "resourceRequests": [{"resources": {"gpu": "4", "cpu": "8"} | asked}] * sets,
            "conditions": [{"type": "QuotaReserved", "status": "False", "message": words}],
        },
    }


def test_a_job_within_what_its_queue_owns_needs_no_trial():
    assert merely_waits(waiting(), queues((("gpu", 1),)), queues())


@pytest.mark.parametrize(
    ("workload", "after"),
    [
        (waiting(gpu="5"), queues()),
        (waiting(cpu="9"), queues()),
        (waiting(memory="1Gi"), queues()),
        (waiting(), queues((("gpu", 4), ("cpu", 8), ("pods", 1)))),
        (waiting(sets=2), queues()),
        (waiting("untolerated taint in flavor a"), queues()),
        (waiting(IN_USE.replace("flavor a", "flavor gone")), queues()),
        (waiting(), queues(topology="racks")),
        (waiting(), queues(more_groups=[{"flavors": [{"name": "b", "resources": []}]}])),
    ],
)
def test_any_other_is_tried(workload, after):
    assert not merely_waits(workload, deepcopy(after), after)


def test_words_from_before_a_queues_other_settings_changed_are_not_relied_on():
    assert not merely_waits(waiting(), queues(), queues(namespaceSelector={"matchLabels": {"a": "b"}}))

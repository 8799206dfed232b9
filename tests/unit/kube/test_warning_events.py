"""Which warning Events the user sees at once."""

from types import SimpleNamespace

import pytest

from harness.core.timeline import Timeline
from harness.kube.case.warning_events import WarningEvents


@pytest.mark.parametrize(("counts", "notices"), [([1], 0), ([2], 1), ([1, 1, 1], 1)])
def test_a_sandbox_that_fails_again_is_shown_at_once_with_its_cause(counts, notices):
    watch, told, timeline = SimpleNamespace(seen={}), [], Timeline()

    def start(*_, on_change, **__):
        watch.on_change = on_change
        return watch

    timeline.on_notice = told.append
    case = SimpleNamespace(timeline=timeline, doubts=[])
    WarningEvents(SimpleNamespace(watch=start, guards=[]), case, "mlc-").follow("/events")
    for number, count in enumerate(counts):
        message = f"sandbox {number}: {'runc create failed: ' * 40}cpu.weight: no such file or directory"
        event = {"reason": "FailedCreatePodSandBox", "message": message, "count": count}
        watch.seen[number] = event | {"involvedObject": {"name": "mlc-volume"}}
        watch.on_change(None, watch.seen[number])
    assert len(told) == notices
    assert all(text.startswith("Pod mlc-volume gets no sandbox") for text in told)
    assert all(text.endswith("cpu.weight: no such file or directory") for text in told)

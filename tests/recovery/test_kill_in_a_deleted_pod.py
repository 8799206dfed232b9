"""A kubelet restarts a container that dies before it has acted on the pod's deletion."""

import os
import signal
import subprocess
import sys
import threading
from unittest.mock import MagicMock

import pytest

from fixtures.payloads.resuming import signals
from harness.kube.labels import RANK_LABEL
from harness.kube.recovery import ranks


@pytest.fixture(params=["signal.SIG_DFL", "print"])
def frozen(request, monkeypatch):
    """A stopped script, with and without a handler, as the only process of the container."""
    script = f"import signal; signal.signal(15, {request.param}); signal.raise_signal(signal.SIGSTOP)"
    with subprocess.Popen([sys.executable, "-c", script]) as process:
        os.waitpid(process.pid, os.WUNTRACED)
        monkeypatch.setattr(signals, "_members", lambda: [process.pid])
        earlier = set(threading.enumerate())
        yield process
        process.kill()
        # A kill that outlived the patch would act on the test runner's own cgroup.
        for thread in set(threading.enumerate()) - earlier:
            thread.join()


def test_the_kill_waits_for_the_signal_to_stop(frozen):
    signals.kill(30)
    with pytest.raises(subprocess.TimeoutExpired):
        frozen.wait(0.5)
    frozen.terminate()
    assert frozen.wait(15) == -signal.SIGKILL


def test_the_kill_comes_without_that_signal_once_its_patience_is_over(frozen):
    signals.kill(0.1)
    assert frozen.wait(15) == -signal.SIGKILL


def pod(container, last=None, **metadata):
    status = {"name": "node", "containerID": container, "state": {"running": {"startedAt": None}}}
    if last:
        status["lastState"] = {"terminated": {"containerID": last, "exitCode": 137}}
    return {
        "metadata": {"name": "a", "uid": "a", "labels": {RANK_LABEL: "true"}, **metadata},
        "spec": {"containers": [{"name": "node"}]},
        "status": {"containerStatuses": [status]},
    }


@pytest.mark.parametrize(
    ("metadata", "starts"), [({}, 2), ({"deletionTimestamp": "2026-01-01T00:00:00Z"}, 1)]
)
def test_a_restart_counts_as_a_resume_only_in_a_pod_that_stays(monkeypatch, metadata, starts):
    monkeypatch.setattr(ranks, "AttemptLog", MagicMock())
    cluster = MagicMock()
    seen = ranks.Ranks(cluster, "own", lambda line: None)
    changed = cluster.watch_coming.call_args.kwargs["on_change"]
    changed(None, pod("first"))
    changed(pod("first"), pod("second", last="first", **metadata))
    attempts = seen.ranks[0].attempts
    assert len(attempts) == starts
    assert attempts[0].ending["exitCode"] == 137

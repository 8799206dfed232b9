"""What a plan's views say, and what it refuses before it starts anything."""

import pytest
from markdown_it import MarkdownIt

from harness.core.errors import UsageError
from harness.kube.state.files import read_state
from harness.kube.state.state import Unread
from harness.queues.plan.change import Change
from harness.queues.plan.present import Present
from harness.queues.reading.from_files import read_setup
from harness.report import plan as views
from tests.check.setups import GPU, deployment, written
from tests.plan.clusters import team, work
from tests.plan.test_from_a_file import COMMON, workload

HOSTILE = "<img src=x> | [a](b)\n::error::planted\x1b[2J"
JOB = {"kind": "Job", "namespace": "ml", "name": HOSTILE, "queue": "a", "workloads": 1, "new": False}
JOB |= {"size": {GPU: "8"}}
EVICTED = JOB | {"running_seconds": 93_000, "reason": "InClusterQueue", "for": [JOB], "starts_again": False}
BLOCKING = {"what": "Every Cohort", "why": "It is forbidden.", "blocking": True}


def plan(allow_evictions=False, **lists):
    usage = {"queue": HOSTILE, "flavor": "gpu", "resource": GPU}
    usage |= {"before": 8, "after": 0, "quota_before": 4, "quota_after": 0}
    empty = dict.fromkeys(
        ("changed", "evicted", "admitted", "waiting", "never", "may_differ", "not_carried_over"), ()
    )
    whole = empty | {"kueue": "0.19.2", "state_time": "2026-03-01T10:00:00Z", "usage": [usage]} | lists
    return views.concluded(whole, allow_evictions=allow_evictions)


@pytest.mark.parametrize(
    ("lists", "allowed", "code"),
    [
        ({"admitted": [JOB]}, False, 0),
        ({"evicted": [EVICTED]}, False, 1),
        ({"evicted": [EVICTED]}, True, 0),
        ({"never": [JOB | {"reason": "It is too large."}]}, True, 1),
        ({"not_carried_over": [BLOCKING]}, False, 3),
        ({"not_carried_over": [BLOCKING], "evicted": [EVICTED]}, False, 1),
    ],
)
def test_the_exit_code(lists, allowed, code):
    assert plan(allowed, **lists)["exit_code"] == code


def test_a_name_stays_text_in_every_view():
    hostile = plan(evicted=[EVICTED], never=[JOB | {"reason": HOSTILE}], changed=[HOSTILE])
    lines = "\n".join(views.as_lines(hostile))
    assert "1 d 1 h" in lines
    assert "\x1b" not in lines
    assert "\n::error" not in lines
    for page in (views.as_page(hostile), MarkdownIt().enable("table").render(views.as_markdown(hostile))):
        assert "&lt;img src=x&gt;" in page
        assert "<img" not in page
        assert "<a " not in page


def present(tmp_path, *objects):
    return Present(read_state(str(written(tmp_path, [*COMMON, *objects], "state.yaml"))))


def test_a_state_without_workloads_is_not_taken_for_an_idle_cluster(tmp_path):
    with pytest.raises(Unread, match="Workload could not be read"):
        present(tmp_path, *team("a", "ml", 8))


@pytest.mark.parametrize(
    ("spec", "blocking"),
    [
        ({}, []),
        ({"namespaceSelector": {"matchLabels": {"team": "ours"}}}, ["Every Namespace"]),
        ({"admissionChecksStrategy": {"admissionChecks": [{"name": "buy"}]}}, ["Every AdmissionCheck"]),
    ],
)
def test_a_kind_that_was_not_read_blocks_only_where_it_decides(tmp_path, spec, blocking):
    gaps = present(tmp_path, *team("a", "ml", 8, **spec), workload("x", "a", 1, 0, running=True)).gaps
    assert [gap.what for gap in gaps if gap.blocking] == blocking


def test_a_workload_that_no_server_would_hold_is_named(tmp_path):
    broken = workload("x", "a", 1, 0, running=True)
    broken["metadata"]["creationTimestamp"] = "yesterday"
    with pytest.raises(UsageError, match=r"Workload ml/job-x-1a2b3: metadata\.creationTimestamp"):
        present(tmp_path, *team("a", "ml", 8), broken)


def test_a_job_that_is_there_already_is_not_added_again(tmp_path):
    state = present(tmp_path, *team("a", "ml", 8), workload("x", "a", 1, 0, running=True))
    files, _ = read_setup([str(written(tmp_path, [work("x", "ml", "a", 1), work("y", "ml", "a", 1)]))])
    change = Change(state, files)
    assert [one.title for one in change.new_jobs] == ["Job ml/y"]
    assert [gap.what for gap in change.gaps] == ["Any change to Job ml/x"]


def test_too_many_new_pods_are_refused(tmp_path):
    state = present(tmp_path, *team("a", "ml", 8), workload("x", "a", 1, 0, running=True))
    files, _ = read_setup([str(written(tmp_path, [deployment("chat", "a", {GPU: 1}, replicas=10**6)]))])
    with pytest.raises(UsageError, match="over 5000 Workloads"):
        Change(state, files)

"""An API server that goes down and stays down: exit 3, every view, and a true list of what is left."""

import itertools
import re

import pytest

from harness.lab.faults.tools import admin, deadlines
from harness.report.views import VIEW_FILES
from tests.front import failing_front
from tests.kube.helpers import traces_of, write_kubeconfig

pytestmark = pytest.mark.lab
# The call at which the outage begins, and which of those it is.
PHASES = {
    "the probes": ("GET /apis ", 1),
    "the namespace": ("POST /api/v1/namespaces[?]", 1),
    "the Lease": ("POST .*/leases", 1),
    "the queues": ("POST .*/localqueues", 2),
    "the job": ("POST .*/trainjobs[?]fieldValidation=Strict ", 1),
    "its log": ("GET .*/pods/[^/]*training[^/]*/log", 1),
    "the preemptor": ("POST .*/jobs[?]fieldValidation=Strict ", 1),
    "the resume": ("DELETE .*/jobs/", 1),
    "teardown's first deletion": ("DELETE .*/trainjobs/", 1),
    "teardown's middle": ("DELETE .*/clusterqueues/", 2),
    "teardown's last deletion": ("DELETE /api/v1/namespaces/[^/]* ", 1),
    "teardown's confirmations": ("GET /api/v1/namespaces[?]fieldSelector", 1),
}
IN_EVERY_RUN = ("the queues", None)


def nth(pattern, number):
    count = itertools.count(1)
    return lambda head: re.match(pattern, head) and next(count) == number


@pytest.mark.parametrize(
    ("phase", "status"),
    [
        pytest.param(*each, marks=() if each == IN_EVERY_RUN else pytest.mark.full)
        for each in [*((phase, None) for phase in PHASES), ("its log", 503), ("teardown's middle", 503)]
    ],
)
def test_an_outage_that_begins_at(mlconform, lab, tmp_path, phase, status):
    api, kubeconfig = admin(lab), tmp_path / "config"
    with failing_front(lab, nth(*PHASES[phase]), status) as (url, down):
        target = {"cluster": write_kubeconfig(lab, kubeconfig, {"server": url})} | deadlines(outage=2)
        ran = mlconform("run", "C12", target=target)
    run_id = ran.report["run_id"]
    there = [path.rpartition("/")[2] for path in traces_of(api, run_id)]
    made = {name for name in there if re.fullmatch(f"mlc-{run_id}(-data|-\\w{{4}}-[a-z]+\\d*)?", name)}
    swept = mlconform("sweep", "--yes", "--run", run_id, target={}, env={"MLCONFORM_STATE": str(tmp_path)})
    assert down.is_set(), ran.output
    assert ran.code == 3, ran.output
    assert "Traceback" not in ran.output
    assert [name for name in VIEW_FILES if not (ran.out / name).exists()] == []
    assert ran.verdicts["C12"] == ("pass" if phase.startswith("teardown") else "error"), ran.output
    listed = {item["name"]: item["reason"] for item in ran.report["leftovers"]}
    assert made <= listed.keys(), swept.output
    assert made or phase in ("the probes", "the namespace") or phase.startswith("teardown")
    assert bool(listed) == (phase != "the probes")
    for name, reason in listed.items():
        assert reason.startswith("the API server did not answer, so it may still be there")
        assert name in (ran.out / "report.html").read_text()

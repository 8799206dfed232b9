"""Nothing between the harness and the cluster may turn into a wrong verdict."""

import itertools
import json
import re
import sys
import threading
import time
from contextlib import nullcontext
from email.utils import formatdate

import pytest

from harness.core.errors import Failure, Inconclusive
from harness.core.target.policy import Deadline
from harness.core.timeline import Timeline
from harness.core.waiting import Overdue
from harness.kube.api.client import KubeClient
from harness.kube.case.observer import Observer
from harness.lab.cluster.api import kube_object
from harness.lab.faults.tools import existing, until
from tests.front import closed_port, connect_proxy, front, reply
from tests.kube.helpers import QUICK, run_id_of, traces_of, write_kubeconfig

pytestmark = pytest.mark.lab
MAPS = "/api/v1/namespaces/default/configmaps"
GONE = json.dumps({"type": "ERROR", "object": {"code": 410, "message": "too old resource version"}}) + "\n"

PLUGIN = """
import datetime, json, sys, time
ends = time.time() + 2
status = {"token": f"exec-marker-{ends}"}
if sys.argv[1] == "states-expiry":
    status["expirationTimestamp"] = datetime.datetime.fromtimestamp(ends, datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
print(json.dumps({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}))
"""


def plugin_user(*args):
    return {
        "exec": {
            "apiVersion": "client.authentication.k8s.io/v1",
            "command": sys.executable,
            "args": ["-c", *args],
        }
    }


@pytest.fixture
def c12_through(mlconform, lab, api, tmp_path):
    def run(cluster, user=None):
        changes = write_kubeconfig(lab, tmp_path / "config", cluster, user)
        ran = mlconform("run", "C12", target={"cluster": QUICK["cluster"] | changes})
        assert traces_of(api, ran.report["run_id"]) == []
        return ran

    return run


def test_watches_cut_every_second_with_429s_and_a_skewed_clock(c12_through, lab):
    calls = itertools.count(1)

    def throttle(head):
        return reply(429, "{}", "Retry-After: 1") if next(calls) % 25 == 0 and "/exec" not in head else None

    with front(
        lab, throttle, cut_watches_after=1, date=lambda: formatdate(time.time() + 7200, usegmt=True)
    ) as url:
        ran = c12_through({"server": url})
    assert ran.case("C12")["verdict"] == "pass", ran.output


@pytest.mark.parametrize("kind", [pytest.param("states-expiry", marks=pytest.mark.full), "silent"])
def test_a_plugin_whose_tokens_last_seconds(c12_through, lab, kind):
    tokens = set()

    def check(head):
        ends = re.search(r"Bearer exec-marker-([\d.]+)", head)[1]
        tokens.add(ends)
        return reply(401, '{"message": "Unauthorized"}') if float(ends) < time.time() else None

    with front(lab, check) as url:
        ran = c12_through({"server": url}, plugin_user(PLUGIN, kind))
    assert ran.case("C12")["verdict"] == "pass", ran.output
    assert len(tokens) > 2


def test_a_plugin_that_fails_is_an_error_in_its_own_words(c12_through):
    ran = c12_through({}, plugin_user("raise SystemExit('run: cloud login')"))
    assert ran.code == 3, ran.output
    assert "run: cloud login" in ran.case("C12")["reason"]


def test_every_kind_of_call_takes_the_kubeconfigs_proxy(c12_through, lab):
    with connect_proxy(lab, "me:proxy-marker-9") as proxy, closed_port() as port:
        ran = c12_through({"server": f"https://127.0.0.1:{port}", "proxy-url": proxy})
    assert ran.case("C12")["verdict"] == "pass", ran.output
    assert ran.report["target"]["identity"]["route"] == f"through http://{proxy.partition('@')[2]}"
    assert "proxy-marker-9" not in json.dumps(ran.report)


def test_a_server_under_an_unknown_authority_is_an_error(c12_through):
    ran = c12_through({"certificate-authority-data": None, "certificate-authority": None})
    assert ran.code == 3, ran.output
    assert "CERTIFICATE_VERIFY_FAILED" in ran.case("C12")["reason"]


@pytest.mark.full
@pytest.mark.parametrize(
    "step", ["Training is admitted", "Inference reclaims its quota", "A new pod resumes"]
)
def test_an_api_server_restart_is_never_a_failure(mlconform, lab, api, step):
    running = mlconform.start("run", "C12", target=QUICK)
    run_id = run_id_of(running)
    running.until(step)
    lab.control("cluster", "restart", name="apiserver")
    ran = running.wait()
    assert ran.case("C12")["verdict"] in ("pass", "error"), ran.output
    assert [path for path in traces_of(api, run_id) if not re.search("/endpoint(slice)?s/", path)] == []
    until(
        "Kubernetes, once reconnected, to drop a gone Service's endpoints", lambda: not traces_of(api, run_id)
    )


@pytest.fixture
def observer_at(lab, api, tmp_path):
    made = []

    def make(url):
        write_kubeconfig(lab, tmp_path / "config", {"server": url})
        made.append(Observer(KubeClient(tmp_path / "config", api.access.context, 30, 30), Timeline()))
        return made[-1]

    yield make
    for observer in made:
        observer.close()


def test_a_state_that_came_and_went_during_a_cut_is_still_seen(lab, api, observer_at):
    reconnect, seen = threading.Event(), []
    with front(lab, lambda head: "watch=true" in head and not reconnect.wait(60)) as url:
        observer = observer_at(url)
        observer.watch(
            "ConfigMap",
            MAPS,
            {"fieldSelector": "metadata.name=brief"},
            on_change=lambda old, new: seen.append(bool(new)),
        )
        with existing(lab, kube_object("v1", "ConfigMap", "brief", "default")):
            pass
        reconnect.set()
        observer.wait(
            "it to have come and gone",
            lambda: seen and seen[0] and not seen[-1],
            Deadline("test", 60),
            lambda: str(seen),
        )


@pytest.mark.parametrize(("expired", "ending"), [(0, Overdue), (1, Inconclusive)])
def test_a_deadline_is_a_failure_only_under_an_unbroken_watch(lab, observer_at, expired, ending):
    watches, resumed = itertools.count(), threading.Event()

    def expire(head):
        if "watch=true" in head:
            return reply(200, GONE) if next(watches) < expired else resumed.set()
        return None

    with front(lab, expire) as url:
        observer = observer_at(url)
        observer.watch("ConfigMap", MAPS, {})
        assert resumed.wait(60)
        with pytest.raises(ending):
            observer.wait("nothing", lambda: None, Deadline("test", 0.1), str)


def test_a_deadline_after_an_outage_names_the_call_that_failed(lab, observer_at):
    calls = itertools.count()
    refusal = reply(503, json.dumps({"message": "etcd has no leader"}))
    with front(lab, lambda head: refusal if next(calls) == 0 else None) as url:
        observer = observer_at(url)
        observer.watch("ConfigMap", MAPS, {})
        with pytest.raises(Inconclusive, match=f"Could not tell.*GET {MAPS}: HTTP 503: etcd has no leader"):
            observer.wait("nothing", lambda: None, Deadline("test", 0.1), str)


@pytest.mark.parametrize(
    ("ignoring", "harm", "ending"),
    [(False, None, Inconclusive), (True, None, None), (True, "it went", Failure)],
)
def test_a_late_gap_casts_doubt_unless_the_present_state_is_judged(lab, observer_at, ignoring, harm, ending):
    holding, resumed, watches = threading.Event(), threading.Event(), itertools.count()

    def expire(head):
        if "watch=true" not in head:
            return None
        if next(watches) == 0 and holding.wait(60):
            return reply(200, GONE)
        with observer.changed:
            resumed.set()
            observer.changed.notify_all()
        return None

    def broken():
        holding.set()
        assert observer.changed.wait_for(resumed.is_set, 60)
        return harm

    with front(lab, expire) as url:
        observer = observer_at(url)
        observer.watch("ConfigMap", MAPS, {})
        if ignoring:
            observer.ignore_gaps()
        with pytest.raises(ending) if ending else nullcontext():
            observer.holds("it stays", broken, Deadline("test", 0.1))


def test_a_silent_watch_cannot_fail_a_wait(lab, observer_at):
    with front(lab, lambda head: "watch=true" in head and threading.Event().wait(20)) as url:
        observer = observer_at(url)
        watch = observer.watch("ConfigMap", MAPS, {"fieldSelector": "metadata.name=unheard"})
        with existing(lab, kube_object("v1", "ConfigMap", "unheard", "default")):
            assert observer.wait("it", lambda: watch.live, Deadline("test", 0.1), str)

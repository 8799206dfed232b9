"""The private control plane acts on nothing outside itself, and leaves nothing."""

import json
import select
import signal
import socket
from base64 import b64encode

import psutil
import pytest

from harness.core.errors import Inconclusive
from harness.lab.faults.tools import until
from harness.queues.plane.server import Server
from tests.check.setups import (
    GPU,
    KUEUE,
    configuration,
    flavor,
    job,
    kube_object,
    local,
    node,
    queue,
    runtime,
    written,
)


def pointing_at(port):
    """A MultiKueue manager whose worker, and a webhook and an API whose servers, are all this port."""
    url = f"https://127.0.0.1:{port}"
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "worker",
        "clusters": [{"name": "worker", "cluster": {"server": url}}],
        "users": [{"name": "worker", "user": {"token": "made-up"}}],
        "contexts": [{"name": "worker", "context": {"cluster": "worker", "user": "worker"}}],
    }
    secret = {"kubeconfig": b64encode(json.dumps(kubeconfig).encode()).decode()}
    source = {"kubeConfig": {"locationType": "Secret", "location": "worker"}}
    config = {"apiGroup": "kueue.x-k8s.io", "kind": "MultiKueueConfig", "name": "workers"}
    check = {"controllerName": "kueue.x-k8s.io/multikueue", "parameters": config}
    every = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*"]}
    webhook = {"name": "all.example.com", "clientConfig": {"url": url}, "rules": [every]}
    webhook |= {"sideEffects": "None", "admissionReviewVersions": ["v1"]}
    api = {"group": "example.com", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
    api |= {"service": {"namespace": "ml", "name": "outside", "port": port}, "insecureSkipTLSVerify": True}
    # With a queue's label, as a chart's common labels give it, an object of any kind is read.
    labels = {"kueue.x-k8s.io/queue-name": "all"}
    return [
        kube_object("v1", "Secret", "worker", "kueue-system", labels, data=secret),
        kube_object(KUEUE, "MultiKueueCluster", "worker", None, labels, spec={"clusterSource": source}),
        kube_object(KUEUE, "MultiKueueConfig", "workers", None, labels, spec={"clusters": ["worker"]}),
        kube_object(KUEUE, "AdmissionCheck", "elsewhere", spec=check),
        kube_object(
            "v1",
            "Service",
            "outside",
            "ml",
            labels,
            spec={"type": "ExternalName", "externalName": "localhost"},
        ),
        kube_object("apiregistration.k8s.io/v1", "APIService", "v1.example.com", None, labels, spec=api),
        *(
            kube_object(
                "admissionregistration.k8s.io/v1",
                f"{how}WebhookConfiguration",
                "all",
                None,
                labels,
                webhooks=[webhook],
            )
            for how in ("Mutating", "Validating")
        ),
        configuration(featureGates={"MultiKueue": True}, multiKueue={"gcInterval": "1s"}),
    ]


def test_nothing_that_the_files_point_at_is_reached(mlconform, tmp_path):
    checks = {"admissionChecks": [{"name": "elsewhere"}]}
    own = [flavor("gpu"), queue("all", {"gpu": {GPU: 4}}, admissionChecksStrategy=checks), local("all")]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        file = written(
            tmp_path, [*pointing_at(port), *own, job("a", "all", {GPU: 1}), job("b", "all", {GPU: 5})]
        )
        ran = mlconform("check", "--json", file, env={"HTTPS_PROXY": f"http://127.0.0.1:{port}"})
        assert select.select([listener], [], [], 0)[0] == []
    assert ran.code == 1, ran.output
    failures = [one for one in json.loads(ran.stdout)["findings"] if one["level"] == "failure"]
    assert ["maximum capacity" in one["kueue"] and one["observed"] for one in failures] == [True]


@pytest.mark.parametrize(
    ("version", "kind"),
    [("v1", "Secret"), ("apiregistration.k8s.io/v1", "APIService"), (KUEUE, "MultiKueueCluster")],
)
def test_a_kind_that_is_not_listed_is_never_sent(version, kind):
    with pytest.raises(Inconclusive, match="is never given"):
        Server.__new__(Server).create(kube_object(version, kind, "any"))


def test_it_listens_on_loopback_alone_and_leaves_nothing_when_killed(mlconform, tmp_path_factory):
    folder = tmp_path_factory.mktemp("t")
    objects = [
        flavor("gpu"),
        queue("all", {"gpu": {GPU: 4}}),
        local("all"),
        node("a", 4),
        job("a", "all", {GPU: 1}),
        runtime("unused", {GPU: 1}),  # with no TrainJob, it needs no Trainer
    ]
    running = mlconform.start("check", written(folder, objects), env={"TMPDIR": str(folder)})
    running.until("Replaying the queues")
    running.process.send_signal(signal.SIGSTOP)  # so that it cannot end by itself meanwhile
    children = psutil.Process(running.process.pid).children(recursive=True)
    sockets = [one for child in children for one in child.net_connections("inet")]
    names = {child.name() for child in children}
    running.process.kill()
    running.wait()

    def alive():
        return [one for one in children if one.is_running() and one.status() != psutil.STATUS_ZOMBIE]

    assert names == {"sh", "etcd", "kube-apiserver", "kueue", "kube-scheduler"}
    assert {end.ip for one in sockets for end in (one.laddr, one.raddr) if end} == {"127.0.0.1"}
    until("its programs and its folder to go", lambda: not psutil.wait_procs(children, 0.1)[1] or not alive())
    assert [one.name for one in folder.iterdir()] == ["setup.yaml"]

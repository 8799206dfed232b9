"""The cluster does what the cases take for granted."""

import json
from pathlib import Path

import pytest
import yaml

from harness.core.errors import Inconclusive
from harness.lab.cluster import images
from harness.lab.cluster.api import kube_object
from harness.lab.components.kueue.residents import KUEUE
from harness.lab.faults.tools import admin, existing, until
from tests.lab.kubectl import claim, eventually, manifest, pod

pytestmark = pytest.mark.lab

ASK_THE_API_SERVER = """
import pathlib, ssl, urllib.error, urllib.request as web
account = pathlib.Path("/var/run/secrets/kubernetes.io/serviceaccount")
for path in ("/api", "/api/v1/secrets"):
    request = web.Request("https://kubernetes.default.svc" + path)
    request.add_header("Authorization", "Bearer " + (account / "token").read_text())
    try:
        print(web.urlopen(request, context=ssl.create_default_context(cafile=account / "ca.crt")).status)
    except urllib.error.HTTPError as error:
        print(error.code)
"""


def test_pods_on_two_nodes_share_a_volume_and_reach_a_service(kubectl):
    probe = {"readinessProbe": {"tcpSocket": {"port": 8000}, "periodSeconds": 1}}
    server = pod(
        "server", "python3", "-um", "http.server", "-d", "/data", pool="a", claim="data", container=probe
    )
    service = manifest(
        "v1", "Service", "files", selector={"app": "server"}, ports=[{"port": 80, "targetPort": 8000}]
    )
    kubectl.apply(claim("data"), service, server, pod("client", pool="b", claim="data"))
    kubectl.ready("pod/server", "pod/client")
    assert {each["spec"]["nodeName"] for each in kubectl.get("pods")["items"]} == {"node-1", "node-2"}

    kubectl.sh("client", "echo shared > /data/note")
    fetch = ["timeout", "5", "wget", "-qO-", "files/note"]
    for asker in ("client", "server"):
        eventually(lambda asker=asker: kubectl.attempt("exec", asker, "--", *fetch).stdout == "shared\n")
    for proxy in ("pods/server:8000", "services/files:80"):
        assert (
            kubectl("get", "--raw", f"/api/v1/namespaces/{kubectl.namespace}/{proxy}/proxy/note")
            == "shared\n"
        )
    assert "GET /note" in kubectl("logs", "server")
    assert kubectl("exec", "client", "--", "python3", "-c", ASK_THE_API_SERVER).split() == ["200", "403"]

    volume = kubectl.get("pvc", "data")["spec"]["volumeName"]
    folder = Path(kubectl.info["volumes"], volume)
    assert (folder / "note").read_text() == "shared\n"
    kubectl("delete", "pods,pvc", "--all")
    eventually(lambda: not folder.exists() and volume not in kubectl("get", "pv"))


def test_a_kubelet_is_never_refused_a_claim_that_it_asks_for_early(kubectl):
    node = ["--as=system:node:node-1", "--as-group=system:nodes"]
    assert kubectl("auth", "can-i", "get", "pvc/not-yet-known", *node).strip() == "yes"


def test_a_split_volume_is_a_different_folder_on_each_node(lab, kubectl):
    with lab.switch("cluster", "split-volumes"):
        kubectl.apply(claim("data"), *(pod(pool, pool=pool, claim="data") for pool in "ab"))
        kubectl.ready("pod/a", "pod/b")
    assert [kubectl.sh(name, f"touch /data/{name}; ls /data") for name in "ab"] == ["a", "b"]


def test_an_image_can_be_loaded_and_a_missing_one_cannot_be_pulled(lab, kubectl, tmp_path):
    (tmp_path / "files").mkdir(mode=0o700)
    (tmp_path / "files" / "note").write_text("packed")
    images.write_image(
        tmp_path / "image.tar", "mlconform.local/note:test", folders={"/opt/x": tmp_path / "files"}
    )
    lab.control("cluster", "load_image", path=tmp_path / "image.tar")
    kubectl.apply(pod("missing", image="mlconform.local/missing:test"))
    assert (
        kubectl.output_of(pod("loaded", "cat", "/opt/x/note", image="mlconform.local/note:test")) == "packed"
    )
    eventually(lambda: "ImagePull" in json.dumps(kubectl.get("pod", "missing")["status"]))


def test_pod_security_is_enforced(kubectl):
    assert not kubectl.refusal(pod("lax"))
    kubectl("label", "namespace", kubectl.namespace, "pod-security.kubernetes.io/enforce=restricted")
    eventually(lambda: "violates PodSecurity" in kubectl.refusal(pod("lax")))


def test_kueue_converts_between_its_api_versions_and_says_which_release_it_is(kubectl):
    kubectl.apply(manifest("kueue.x-k8s.io/v1beta1", "LocalQueue", "old", clusterQueue="none"))
    assert kubectl.get("localqueues.v1beta2.kueue.x-k8s.io", "old")["spec"]["clusterQueue"] == "none"
    labels = kubectl.get("crd", "localqueues.kueue.x-k8s.io")["metadata"]["labels"]
    assert labels["app.kubernetes.io/version"] == "v" + kubectl.info["versions"]["kueue"]


def test_accelerators_can_be_taken_away(lab, kubectl):
    def counts():
        nodes = [node["status"]["allocatable"] for node in kubectl.get("nodes")["items"]]
        return [[node[f"nvidia.com/gpu{kind}"] for kind in ("", "alloc", "cores", "mem")] for node in nodes]

    assert counts() == [["8", "8", "800", "131072"]] * 2
    lab.control("cluster", "accelerators", count=0)
    try:
        assert counts() == [["0"] * 4] * 2
    finally:
        lab.control("cluster", "accelerators", count=8)


def test_kueue_can_be_stopped_and_reconfigured(lab, kubectl):
    def published():
        data = kubectl.get("configmap", "kueue-manager-config", "--namespace=kueue-system")["data"]
        return yaml.safe_load(data["controller_manager_config.yaml"])["manageJobsWithoutQueueName"]

    def gated():
        return "schedulingGates" in kubectl(
            "create", "--dry-run=server", "-o=json", "-f-", objects=[pod("plain")]
        )

    patch = {"manageJobsWithoutQueueName": True}
    try:
        lab.control("cluster", "stop", name="kueue")
        assert "failed calling webhook" in kubectl.refusal(pod("plain"))
        lab.control("cluster", "kueue_config", patch=patch, publish=False)
        assert gated()
        assert not published()
        lab.control("cluster", "kueue_config", patch=patch, publish=True)
        assert gated()
        assert published()
    finally:
        lab.control("cluster", "kueue_config", patch=None)
    assert not gated()
    assert not published()
    with pytest.raises(Inconclusive, match=r"Choose from: .*kueue"):
        lab.control("cluster", "stop", name="kueu")


@pytest.mark.full
@pytest.mark.parametrize(
    "name", ["apiserver", "controller-manager", "scheduler", "coredns", "trainer", "jobset", "dra"]
)
def test_pods_run_after_a_restart_of(name, lab, kubectl):
    lab.control("cluster", "restart", name=name)
    kubectl.apply(claim("data"))
    script = "import socket; print(socket.gethostbyname('kubernetes.default'))"
    assert kubectl.output_of(pod("after", "python3", "-c", script, claim="data")) == "10.96.0.1"


def test_a_device_is_prepared_only_while_its_driver_runs(lab, kubectl):
    device_class = yaml.safe_load(lab.target_file.read_text())["cluster"]["device_class"]
    requests = {"requests": [{"name": "one", "exactly": {"deviceClassName": device_class}}]}
    assert [len(each["spec"]["devices"]) for each in kubectl.get("resourceslices")["items"]] == [4, 4]
    lab.control("cluster", "stop", name="dra")
    try:
        user = pod("user", resourceClaims=[{"name": "device", "resourceClaimName": "device"}])
        kubectl.apply(manifest("resource.k8s.io/v1", "ResourceClaim", "device", devices=requests), user)
        eventually(lambda: "Unschedulable" in json.dumps(kubectl.get("pod", "user")["status"]))
    finally:
        lab.control("cluster", "start", name="dra")
    kubectl.ready("pod/user")
    (device,) = kubectl.get("resourceclaim", "device")["status"]["devices"]
    assert device["conditions"][0]["reason"] == "Prepared"
    kubectl("delete", "pod", "user")
    eventually(lambda: "allocation" not in kubectl.get("resourceclaim", "device")["status"])


@pytest.mark.full
def test_the_torch_image_is_added_to_a_running_lab(lab, lab_with, kubectl):
    target = lab_with("cluster", extras=["torch"])
    image = yaml.safe_load(target.read_text())["cluster"]["images"]["torch"]
    script = "import torch; from transformers import Trainer; print((torch.ones(2, 3) @ torch.ones(3, 2)).sum().item())"
    home = {"env": [{"name": "HOME", "value": "/tmp"}, {"name": "USER", "value": "trainer"}]}
    log = kubectl.output_of(pod("torch", "python3", "-c", script, image=image, container=home))
    assert log.endswith("12.0"), log


@pytest.mark.full
def test_a_topology_that_is_deleted_with_its_flavor_always_goes(lab):
    """Left to itself, Kueue keeps its finalizer on about one in fifty."""
    api, path = admin(lab), f"/apis/{KUEUE}/topologies/hosts"
    levels = {"levels": [{"nodeLabel": "kubernetes.io/hostname"}]}
    spec = {"topologyName": "hosts", "nodeLabels": {"kubernetes.io/os": "linux"}}
    topology = kube_object(KUEUE, "Topology", "hosts", spec=levels)
    for _ in range(300):
        with existing(lab, topology, kube_object(KUEUE, "ResourceFlavor", "hosted", spec=spec)):
            until("Kueue's finalizer", lambda: api.get(path)["metadata"].get("finalizers"))
        assert not api.get(path)

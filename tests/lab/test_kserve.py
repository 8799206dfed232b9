"""The KServe stand-in makes what KServe's Standard mode makes, and refuses the rest."""

import pytest

from tests.lab.kubectl import PYTHON, claim, eventually, manifest, pod

pytestmark = pytest.mark.lab

SERVER = 'cd "$STORAGE_URI"; test -e weights && exec httpd -f -p 8080'


def service(uri="pvc://models/good", **predictor):
    small = {"cpu": "10m", "memory": "64Mi"}
    container = {
        "name": "server",
        "image": PYTHON,
        "command": ["sh", "-c", SERVER],
        "env": [{"name": "STORAGE_URI", "value": uri}],
        "resources": {"requests": small},
        "readinessProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 1},
    }
    predictor = {"containers": [container], "terminationGracePeriodSeconds": 1, **predictor}
    body = manifest("serving.kserve.io/v1beta1", "InferenceService", "m", predictor=predictor)
    body["metadata"]["labels"] = {"team": "red"}
    return body


def status(kubectl):
    found = kubectl.get("isvc", "m").get("status", {})
    return found | {each["type"]: each for each in found.get("conditions", ())}


def test_it_serves_and_a_broken_update_takes_no_traffic(kubectl):
    def answer():
        return kubectl(
            "get", "--raw", f"/api/v1/namespaces/{kubectl.namespace}/services/m-predictor:80/proxy/weights"
        )

    kubectl.apply(claim("models"))
    kubectl.output_of(
        pod("fill", "sh", "-c", "cd /data; mkdir good bad; echo 42 > good/weights", claim="models")
    )
    kubectl.apply(service())
    kubectl.ready("isvc/m")
    assert answer() == "42\n"
    assert status(kubectl)["address"]["url"] == f"http://m-predictor.{kubectl.namespace}.svc.cluster.local"
    (predictor,) = kubectl.get("pods", "-l", "app=isvc.m-predictor,component=predictor,team=red")["items"]
    (container,) = predictor["spec"]["containers"]
    assert (container["name"], container["resources"]["limits"]) == (
        "kserve-container",
        {"cpu": "1", "memory": "2Gi"},
    )
    assert kubectl.get("hpa", "m-predictor")["spec"]["maxReplicas"] == 1

    kubectl.apply(service("pvc://models/bad"))
    eventually(lambda: status(kubectl)["modelStatus"]["transitionStatus"] == "BlockedByFailedLoad")
    assert status(kubectl)["Ready"]["status"] == "Unknown"
    assert answer() == "42\n"

    kubectl.apply(service())
    kubectl.ready("isvc/m")
    assert status(kubectl)["modelStatus"]["transitionStatus"] == "UpToDate"
    kubectl("delete", "isvc", "m")
    eventually(lambda: not kubectl.get("deployments,services,hpa")["items"])


def test_a_field_that_it_does_not_implement_is_refused_by_name(kubectl):
    assert not kubectl.refusal(service(deploymentStrategy={"type": "Recreate"}))
    assert "does not implement spec.predictor.canaryTrafficPercent" in kubectl.refusal(
        service(canaryTrafficPercent=5)
    )
    with_transformer = service()
    with_transformer["spec"]["transformer"] = {}
    assert "does not implement spec.transformer" in kubectl.refusal(with_transformer)


def test_work_that_came_while_it_was_stopped_is_done_and_other_storage_is_refused(lab, kubectl):
    lab.control("cluster", "stop", name="kserve")
    try:
        kubectl.apply(service("hf://model"))
        assert status(kubectl) == {}
    finally:
        lab.control("cluster", "start", name="kserve")
    ready = eventually(lambda: status(kubectl).get("Ready"))
    assert ready["status"] == "False" and "takes only pvc://" in ready["message"]
    assert not kubectl.get("deployments")["items"]

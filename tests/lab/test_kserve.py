"""The KServe stand-in makes what KServe's Standard mode makes, and refuses the rest."""

import pytest

from tests.lab.kubectl import PYTHON, claim, eventually, manifest, pod

pytestmark = pytest.mark.lab

MODE = "serving.kserve.io/deploymentMode"
LOCAL = {"networking.kserve.io/visibility": "cluster-local"}
SERVER = (
    'cd "$STORAGE_URI"; for _ in 1 2 3; do test -e weights && exec httpd -f -p 8080; sleep 1; done; exit 1'
)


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
    body["metadata"]["annotations"] = {MODE: "RawDeployment"}
    return body


def status(kubectl):
    found = kubectl.get("isvc", "m").get("status", {})
    return found | {each["type"]: each for each in found.get("conditions", ())}


def warnings(kubectl):
    events = kubectl.get("events", "--field-selector=involvedObject.kind=InferenceService,type=Warning")
    return {event["reason"]: event["message"] for event in events["items"]}


def test_it_serves_and_a_broken_update_takes_no_traffic(kubectl):
    def answer():
        return kubectl(
            "get", "--raw", f"/api/v1/namespaces/{kubectl.namespace}/services/m-predictor:80/proxy/weights"
        )

    kubectl.apply(service())
    waiting = eventually(lambda: status(kubectl).get("Ready"))
    assert waiting["status"] == "False"
    assert waiting["reason"] == "Predictor ingress not created"
    assert status(kubectl)["IngressReady"]["status"] == "False"
    assert not kubectl.get("ingresses")["items"]
    own = kubectl.get("isvc", "m")["metadata"]
    assert own["annotations"][MODE] == "Standard"
    assert own["finalizers"] == ["inferenceservice.finalizers"]
    assert {"VirtualServiceCRDNotFound", "UpdateFailed"} <= warnings(kubectl).keys()

    fill = pod("fill", "sh", "-c", "cd /data; mkdir -p good bad; echo 42 > good/weights", claim="models")
    fill["spec"]["securityContext"] = {}
    kubectl.apply(claim("models"), fill)
    kubectl.ready("isvc/m")
    assert answer() == "42\n"
    assert kubectl.get("ingress", "m")["spec"]["rules"][0]["host"] == f"m-{kubectl.namespace}.example.com"
    assert status(kubectl)["address"]["url"] == f"http://m-predictor.{kubectl.namespace}.svc.cluster.local"
    (predictor,) = kubectl.get("pods", "-l", "app=isvc.m-predictor,component=predictor,team=red")["items"]
    (container,) = predictor["spec"]["containers"]
    assert container["name"] == "kserve-container"
    assert container["resources"]["limits"] == {"cpu": "1", "memory": "2Gi"}
    assert kubectl.get("hpa", "m-predictor")["spec"]["maxReplicas"] == 1

    kubectl.apply(service("pvc://models/bad"))
    eventually(lambda: '"exitCode": 1' in kubectl("get", "pods", "-l", "component=predictor", "-o", "json"))
    seen = status(kubectl)
    assert seen["Ready"]["status"] == "True"
    assert seen["modelStatus"]["transitionStatus"] == "UpToDate"
    assert answer() == "42\n"

    kubectl("delete", "isvc", "m")
    eventually(lambda: not kubectl.get("deployments,services,hpa,ingresses")["items"])


def test_a_field_that_it_does_not_implement_is_refused_by_name(kubectl):
    assert not kubectl.refusal(service(deploymentStrategy={"type": "Recreate"}))
    assert "does not implement spec.predictor.canaryTrafficPercent" in kubectl.refusal(
        service(canaryTrafficPercent=5)
    )
    with_explainer = service()
    with_explainer["spec"]["explainer"] = {}
    assert "does not implement spec.explainer" in kubectl.refusal(with_explainer)


def test_work_that_came_while_it_was_stopped_is_done_and_other_storage_is_refused(lab, kubectl):
    lab.control("cluster", "stop", name="kserve")
    try:
        kubectl.apply(service("hf://model"))
        assert status(kubectl) == {}
    finally:
        lab.control("cluster", "start", name="kserve")
    ready = eventually(lambda: status(kubectl).get("Ready"))
    assert ready["status"] == "False"
    assert "takes only pvc://" in ready["message"]
    assert not kubectl.get("deployments")["items"]


def test_nothing_goes_while_it_is_stopped(lab, kubectl):
    kubectl.apply(service("hf://model"))
    eventually(lambda: status(kubectl))
    lab.control("cluster", "stop", name="kserve")
    try:
        kubectl("delete", "isvc", "m", "--wait=false")
        assert kubectl.get("isvc", "m")["metadata"]["deletionTimestamp"]
    finally:
        lab.control("cluster", "start", name="kserve")
    eventually(lambda: not kubectl.get("isvc")["items"])


def test_a_cluster_local_service_has_no_ingress_and_its_host_must_still_fit(kubectl):
    fits, too_long = service(), service()
    longest = "m" * (63 - len(f"-predictor-{kubectl.namespace}"))
    fits["metadata"] |= {"name": longest, "labels": LOCAL}
    too_long["metadata"] |= {"name": longest + "m", "labels": LOCAL}
    kubectl.apply(fits, too_long)
    eventually(lambda: "no more than 63 characters" in warnings(kubectl).get("InternalError", ""))
    eventually(lambda: "address" in kubectl.get("isvc", longest).get("status", {}))
    assert kubectl("get", "deployments,ingresses", "-o=name").split() == [
        f"deployment.apps/{longest}-predictor"
    ]


def test_a_model_takes_its_runtimes_resources_and_a_transformer_joins_the_same_queue(kubectl):
    body = service()
    transformer = {"containers": [{"name": "main", "image": PYTHON}]}
    model = {"modelFormat": {"name": "linear"}, "storageUri": "pvc://models/good", "args": ["--own"]}
    body["spec"] = {"predictor": {"model": model}, "transformer": transformer}
    body["metadata"]["labels"] = {"kueue.x-k8s.io/queue-name": "none"}
    body["metadata"]["annotations"]["serving.kserve.io/autoscalerClass"] = "external"
    kubectl.apply(body)
    assert eventually(lambda: status(kubectl).get("Ready"))["reason"] == "NoSupportingRuntime"

    resources = {"requests": {"cpu": "20m", "memory": "32Mi"}, "limits": {"cpu": "20m", "memory": "32Mi"}}
    container = {"name": "kserve-container", "image": PYTHON, "args": ["{{.Name}}"], "resources": resources}
    formats = [{"name": "linear", "autoSelect": True}]
    kubectl.apply(
        manifest(
            "serving.kserve.io/v1alpha1",
            "ServingRuntime",
            "own",
            containers=[container],
            supportedModelFormats=formats,
        )
    )
    eventually(lambda: len(kubectl.get("workloads")["items"]) == 2)
    assert {each["spec"]["queueName"] for each in kubectl.get("workloads")["items"]} == {"none"}
    (made,) = kubectl.get("deployment", "m-predictor")["spec"]["template"]["spec"]["containers"]
    assert made["resources"] == resources
    assert made["args"] == ["m", "--own"]
    assert not kubectl.get("hpa")["items"]

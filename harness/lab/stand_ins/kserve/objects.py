"""What KServe's Standard mode makes of an InferenceService with a custom container."""

import copy

from harness.lab.cluster.api import Object
from harness.lab.stand_ins.kserve.api import API, GROUP, PREDICTOR_FIELDS

OWNER_LABEL = f"{GROUP}/inferenceservice"
CONTAINER = "kserve-container"

_MODELS = "/mnt/models"
_DROPPED = {
    "kubectl.kubernetes.io/last-applied-configuration",
    "autoscaling.knative.dev/min-scale",
    "autoscaling.knative.dev/max-scale",
}


class Unsupported(Exception):
    pass


def predictor_objects(service: Object) -> list[Object]:
    """The Deployment, the Service and, unless it is switched off, the autoscaler."""
    own, predictor = service["metadata"], copy.deepcopy(service["spec"]["predictor"])
    name = f"{own['name']}-predictor"
    selector = {"app": f"isvc.{name}"}
    labels = own.get("labels", {}) | predictor.get("labels", {}) | selector
    labels |= {OWNER_LABEL: own["name"], "component": "predictor"}
    annotations = own.get("annotations", {}) | predictor.get("annotations", {})
    annotations = {key: value for key, value in annotations.items() if key not in _DROPPED}
    _setting(annotations, "deploymentMode", "Standard", "RawDeployment")
    autoscaled = _setting(annotations, "autoscalerClass", "hpa", "external", "none") == "hpa"
    pod = {key: value for key, value in predictor.items() if key not in PREDICTOR_FIELDS}
    container = _complete_container(pod)
    annotations |= _mount_model(pod, container)

    shared = {"labels": labels, "annotations": annotations}
    owner = {
        "apiVersion": API,
        "kind": "InferenceService",
        "name": own["name"],
        "uid": own["uid"],
        "controller": True,
    }
    metadata = {"name": name, "namespace": own["namespace"], "ownerReferences": [owner], **shared}
    least = predictor.get("minReplicas", 1)
    rolling = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": "25%"}}
    deployment = {
        "replicas": max(least, 1) if autoscaled else least,
        "selector": {"matchLabels": selector},
        "strategy": predictor.get("deploymentStrategy", rolling),
        "progressDeadlineSeconds": 600,
        "template": {"metadata": shared, "spec": pod},
    }
    port = {"name": "http", "port": 80, "protocol": "TCP", "targetPort": _port(container)}
    specs = [
        ("apps/v1", "Deployment", deployment),
        ("v1", "Service", {"selector": selector, "ports": [port]}),
    ]
    if autoscaled:
        autoscaler = {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
            "minReplicas": deployment["replicas"],
            "maxReplicas": max(predictor.get("maxReplicas", 1), deployment["replicas"]),
        }
        specs.append(("autoscaling/v2", "HorizontalPodAutoscaler", autoscaler))
    return [
        {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}
        for version, kind, spec in specs
    ]


def _setting(annotations: Object, name: str, *implemented: str) -> str:
    value: str = annotations.get(f"{GROUP}/{name}", implemented[0])
    if value not in implemented:
        raise Unsupported(f"{GROUP}/{name}: {value}")
    return value


def _complete_container(pod: Object) -> Object:
    if len(pod["containers"]) > 1:
        raise Unsupported("a predictor with several containers")
    container: Object = pod["containers"][0]
    container["name"] = CONTAINER
    resources = container.setdefault("resources", {})
    for bound in ("requests", "limits"):
        resources[bound] = {"cpu": "1", "memory": "2Gi"} | resources.get(bound, {})
    container.setdefault("readinessProbe", {"tcpSocket": {"port": _port(container)}, "periodSeconds": 10})
    return container


def _port(container: Object) -> int:
    return next((int(port["containerPort"]) for port in container.get("ports", ())), 8080)


def _mount_model(pod: Object, container: Object) -> dict[str, str]:
    """Does in the template what KServe's webhook does to each pod. Returns the annotation that it would read."""
    variable = next((each for each in container.get("env", ()) if each["name"] == "STORAGE_URI"), None)
    if variable is None:
        return {}
    uri: str = variable.get("value", "")
    if not uri.startswith("pvc://"):
        raise Unsupported(f"STORAGE_URI {uri!r}: it takes only pvc://")
    claim, _, folder = uri.removeprefix("pvc://").partition("/")
    mount = {"name": "kserve-pvc-source", "mountPath": _MODELS, "readOnly": True}
    pod.setdefault("volumes", []).append(
        {"name": mount["name"], "persistentVolumeClaim": {"claimName": claim}}
    )
    container.setdefault("volumeMounts", []).append(mount | ({"subPath": folder} if folder else {}))
    variable["value"] = _MODELS
    return {f"internal.{GROUP}/storage-initializer-sourceuri": uri}

"""What KServe's Standard mode makes of an InferenceService."""

import copy

from harness.lab.cluster.api import Object
from harness.lab.stand_ins.kserve.api import API, COMPONENT_FIELDS, DOMAIN, GROUP

OWNER_LABEL = f"{GROUP}/inferenceservice"
CONTAINER = "kserve-container"
MODE = f"{GROUP}/deploymentMode"

_MODELS = "/mnt/models"
_LONGEST_LABEL = 63
_DROPPED = {
    "kubectl.kubernetes.io/last-applied-configuration",
    "autoscaling.knative.dev/min-scale",
    "autoscaling.knative.dev/max-scale",
}


class InvalidSpec(Exception):
    """It shows in the status, under its reason."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class InvalidHost(Exception):
    """It shows only in an event."""


def unsupported(what: str) -> InvalidSpec:
    return InvalidSpec("Unsupported", f"The KServe stand-in does not implement {what}")


def host(service: Object, component: str = "") -> str:
    """Made, and so checked, even for a service that is cluster-local."""
    own = service["metadata"]
    label = "-".join(filter(None, [own["name"], component, own["namespace"]]))
    if len(label) > _LONGEST_LABEL:
        raise InvalidHost(
            f'fails to reconcile {component}: invalid domain name "{label}.{DOMAIN}": '
            f'url: Invalid value: "{label}": must be no more than {_LONGEST_LABEL} characters'
        )
    return f"{label}.{DOMAIN}"


def is_exposed(service: Object) -> bool:
    return bool(
        service["metadata"].get("labels", {}).get("networking.kserve.io/visibility") != "cluster-local"
    )


def entrance(service: Object) -> str:
    """The component that takes the service's requests."""
    return "transformer" if "transformer" in service["spec"] else "predictor"


def component_objects(service: Object, component: str, spec: Object) -> list[Object]:
    """The Deployment, the Service and, unless it is switched off, the autoscaler."""
    host(service, component)
    own, spec = service["metadata"], copy.deepcopy(spec)
    name = f"{own['name']}-{component}"
    selector = {"app": f"isvc.{name}"}
    labels = own.get("labels", {}) | spec.get("labels", {}) | selector
    labels |= {OWNER_LABEL: own["name"], "component": component}
    annotations = own.get("annotations", {}) | spec.get("annotations", {})
    annotations = {key: value for key, value in annotations.items() if key not in _DROPPED}
    _setting(annotations, "deploymentMode", "Standard")
    autoscaler = _setting(annotations, "autoscalerClass", "hpa", "external", "none")
    pod = {key: value for key, value in spec.items() if key not in COMPONENT_FIELDS}
    container = _complete_container(pod)
    if component == "transformer":
        predictor = f"{own['name']}-predictor.{own['namespace']}"
        told = ["--model_name", own["name"], "--predictor_host", predictor, "--http_port", "8080"]
        container["args"] = [*container.get("args", ()), *told]
    annotations |= _mount_model(pod, container)

    shared = {"labels": labels, "annotations": annotations}
    least = spec.get("minReplicas", 1)
    rolling = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": "25%"}}
    deployment = {
        # Any other autoscaler owns the count, which starts at Kubernetes' default of one.
        **({"replicas": least} if autoscaler == "none" else {}),
        "selector": {"matchLabels": selector},
        "strategy": spec.get("deploymentStrategy", rolling),
        "progressDeadlineSeconds": 600,
        "template": {"metadata": shared, "spec": pod},
    }
    port = {"name": "http", "port": 80, "protocol": "TCP", "targetPort": _port(container)}
    specs = [
        ("apps/v1", "Deployment", deployment),
        ("v1", "Service", {"selector": selector, "ports": [port]}),
    ]
    if autoscaler == "hpa":
        scaling = {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
            "minReplicas": max(least, 1),
            "maxReplicas": max(spec.get("maxReplicas", 1), least, 1),
        }
        specs.append(("autoscaling/v2", "HorizontalPodAutoscaler", scaling))
    return [
        {"apiVersion": version, "kind": kind, "metadata": _owned(service, name) | shared, "spec": body}
        for version, kind, body in specs
    ]


def ingress(service: Object) -> Object:
    name, rules = service["metadata"]["name"], []
    for address, component in {
        host(service): entrance(service),
        host(service, "predictor"): "predictor",
    }.items():
        backend = {"service": {"name": f"{name}-{component}", "port": {"number": 80}}}
        rules.append(
            {"host": address, "http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]}}
        )
    spec = {"ingressClassName": "istio", "rules": rules}
    return {
        "apiVersion": "networking.k8s.io/v1",
        "kind": "Ingress",
        "metadata": _owned(service, name),
        "spec": spec,
    }


def reference(service: Object) -> Object:
    own = service["metadata"]
    return {"apiVersion": API, "kind": "InferenceService", "name": own["name"], "uid": own["uid"]}


def _owned(service: Object, name: str) -> Object:
    owner = reference(service) | {"controller": True, "blockOwnerDeletion": True}
    return {"name": name, "namespace": service["metadata"]["namespace"], "ownerReferences": [owner]}


def _setting(annotations: Object, name: str, *implemented: str) -> str:
    value: str = annotations.get(f"{GROUP}/{name}", implemented[0])
    if value not in implemented:
        raise unsupported(f"{GROUP}/{name}: {value}")
    return value


def _complete_container(pod: Object) -> Object:
    if len(pod["containers"]) > 1:
        raise unsupported("a component with several containers")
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
        raise unsupported(f"STORAGE_URI {uri!r}: it takes only pvc://")
    claim, _, folder = uri.removeprefix("pvc://").partition("/")
    mount = {"name": "kserve-pvc-source", "mountPath": _MODELS, "readOnly": True}
    pod.setdefault("volumes", []).append(
        {"name": mount["name"], "persistentVolumeClaim": {"claimName": claim}}
    )
    container.setdefault("volumeMounts", []).append(mount | ({"subPath": folder} if folder else {}))
    variable["value"] = _MODELS
    return {f"internal.{GROUP}/storage-initializer-sourceuri": uri}

"""An InferenceService's status, as KServe derives it from the Deployment and its newest pod."""

from harness.lab.cluster.api import Object, timestamp
from harness.lab.stand_ins.kserve.objects import CONTAINER, entrance, host, is_exposed


def observed(service: Object, deployments: dict[str, Object], pods: list[Object]) -> Object:
    name, namespace = service["metadata"]["name"], service["metadata"]["namespace"]
    states = {f"{each.title()}Ready": _ready(deployment) for each, deployment in deployments.items()}
    waiting = [each for each in deployments if states[f"{each.title()}Ready"]["status"] != "True"]
    # A cluster-local service has no Ingress to wait for.
    no_ingress = bool(waiting) and is_exposed(service)
    states["IngressReady"] = (
        {"status": "False", "reason": f"{waiting[0].title()} ingress not created"}
        if no_ingress
        else {"status": "True"}
    )
    status = {
        "observedGeneration": deployments["predictor"].get("status", {}).get("observedGeneration", 0),
        "deploymentMode": "Standard",
        "conditions": _conditions(service, states),
        "modelStatus": _model_status("predictor" not in waiting, pods),
    }
    if no_ingress and "url" not in service.get("status", {}):
        return status
    return status | {
        "url": f"http://{host(service)}",
        "address": {"url": f"http://{name}-{entrance(service)}.{namespace}.svc.cluster.local"},
        "components": {each: {"url": f"http://{host(service, each)}"} for each in deployments},
    }


def refused(service: Object, reason: str, message: str) -> Object:
    state = {"status": "False", "reason": reason, "message": message}
    return {
        "conditions": _conditions(service, {"IngressReady": state, "PredictorReady": state}),
        "modelStatus": {
            "transitionStatus": "InvalidSpec",
            "lastFailureInfo": {"reason": reason, "message": message},
        },
    }


def _ready(deployment: Object) -> Object:
    """It stays true through a rollout, even of a broken model, while an old pod serves."""
    conditions = {each["type"]: each for each in deployment.get("status", {}).get("conditions", ())}
    for kind, bad in (("ReplicaFailure", "True"), ("Progressing", "False"), ("Available", "False")):
        if (condition := conditions.get(kind, {})).get("status") == bad:
            return {"status": "False", "reason": condition["reason"], "message": condition["message"]}
    return {"status": "True" if "Available" in conditions else "Unknown"}


def _conditions(service: Object, states: dict[str, Object]) -> list[Object]:
    before = {
        (each["type"], each["status"]): each["lastTransitionTime"]
        for each in service.get("status", {}).get("conditions", ())
    }
    now = timestamp()
    unready = [
        states[kind] for kind in ("IngressReady", "PredictorReady") if states[kind]["status"] != "True"
    ]
    return [
        {"type": kind, **state, "lastTransitionTime": before.get((kind, state["status"]), now)}
        for kind, state in sorted((states | {"Ready": next(iter(unready), {"status": "True"})}).items())
    ]


def _model_status(ready: bool, pods: list[Object]) -> Object:
    if ready:
        return {
            "transitionStatus": "UpToDate",
            "states": {"activeModelState": "Loaded", "targetModelState": "Loaded"},
        }
    live = [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]
    # Timestamps are whole seconds. Of two pods as old, the one that is not running is the newer.
    newest = max(
        live, key=lambda pod: (pod["metadata"]["creationTimestamp"], _crash(pod) is not None), default={}
    )
    if crash := _crash(newest):
        failure = {
            "reason": "ModelLoadFailed",
            "exitCode": crash["exitCode"],
            "message": crash.get("message", ""),
        }
        return {
            "transitionStatus": "BlockedByFailedLoad",
            "states": {"targetModelState": "FailedToLoad"},
            "lastFailureInfo": failure,
        }
    return {"transitionStatus": "InProgress", "states": {"targetModelState": "Pending"}}


def _crash(pod: Object) -> Object | None:
    for container in pod.get("status", {}).get("containerStatuses", ()):
        if container["name"] == CONTAINER and not container["ready"]:
            ended: Object | None = container["state"].get("terminated") or container.get("lastState", {}).get(
                "terminated"
            )
            return ended if ended and ended["exitCode"] else None
    return None

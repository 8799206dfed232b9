"""An InferenceService's status, as KServe derives it from the Deployment and its newest pod."""

from datetime import UTC, datetime

from harness.lab.cluster.api import Object
from harness.lab.stand_ins.kserve.objects import CONTAINER


def observed(service: Object, deployment: Object, pods: list[Object]) -> Object:
    name, namespace = service["metadata"]["name"], service["metadata"]["namespace"]
    predictor = _predictor_ready(deployment)
    status = {
        "observedGeneration": deployment.get("status", {}).get("observedGeneration", 0),
        "deploymentMode": "Standard",
        "conditions": _conditions(service, predictor),
        "modelStatus": _model_status(predictor["status"] == "True", pods),
    }
    if predictor["status"] != "True" and "url" not in service.get("status", {}):
        return status
    return status | {
        "url": f"http://{name}-{namespace}.example.com",
        "address": {"url": f"http://{name}-predictor.{namespace}.svc.cluster.local"},
        "components": {"predictor": {"url": f"http://{name}-predictor-{namespace}.example.com"}},
    }


def refused(service: Object, reason: str, message: str) -> Object:
    return {
        "conditions": _conditions(service, {"status": "False", "reason": reason, "message": message}),
        "modelStatus": {
            "transitionStatus": "InvalidSpec",
            "lastFailureInfo": {"reason": "InvalidPredictorSpec", "message": message},
        },
    }


def _predictor_ready(deployment: Object) -> Object:
    conditions = {each["type"]: each for each in deployment.get("status", {}).get("conditions", ())}
    for kind, bad in (("ReplicaFailure", "True"), ("Progressing", "False"), ("Available", "False")):
        if (condition := conditions.get(kind, {})).get("status") == bad:
            return {"status": "False", "reason": condition["reason"], "message": condition["message"]}
    reason = conditions.get("Progressing", {}).get("reason", "NewReplicaSetCreated")
    return {"status": "True" if reason == "NewReplicaSetAvailable" else "Unknown", "reason": reason}


def _conditions(service: Object, predictor: Object) -> list[Object]:
    before = {
        (each["type"], each["status"]): each["lastTransitionTime"]
        for each in service.get("status", {}).get("conditions", ())
    }
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    # There is no ingress to wait for, so Ready is PredictorReady.
    states = {"IngressReady": {"status": "True"}, "PredictorReady": predictor, "Ready": predictor}
    return [
        {"type": kind, **state, "lastTransitionTime": before.get((kind, state["status"]), now)}
        for kind, state in states.items()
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

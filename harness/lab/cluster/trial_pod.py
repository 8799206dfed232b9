"""A node reports Ready even if it can start no pod, so the lab tries one before it says that it is up."""

from harness.core.errors import Inconclusive
from harness.lab.cluster import images
from harness.lab.cluster.api import LabApi, Object, kube_object, path_to
from harness.lab.supervisor.part import PartContext

_NAME, _NAMESPACE = "lab-trial", "kube-system"
_EVENTS = f"/api/v1/namespaces/{_NAMESPACE}/events?fieldSelector=type=Warning,involvedObject.name={_NAME}"


def objects(node: str) -> list[Object]:
    """With an account of its own and a node, it waits for no controller."""
    spec = {
        "nodeName": node,
        "serviceAccountName": _NAME,
        "automountServiceAccountToken": False,
        "restartPolicy": "Never",
        "containers": [{"name": "trial", "image": images.PYTHON, "command": ["python3", "-V"]}],
    }
    return [
        kube_object("v1", "ServiceAccount", _NAME, _NAMESPACE),
        kube_object("v1", "Pod", _NAME, _NAMESPACE, spec=spec),
    ]


def judge(ctx: PartContext, api: LabApi, node: str) -> None:
    """Waits until the pod has run, and removes it."""
    account, pod = map(path_to, objects(node))

    def outcome() -> str | None:
        status = api.get(pod)["status"]
        for container in status.get("containerStatuses", []):
            if ended := container["state"].get("terminated"):
                if ended["exitCode"] == 0:
                    return "ran"
                words = ended.get("message") or api.get(f"{pod}/log")["text"]
                return f"It ended with status {ended['exitCode']}: {words.strip()}"
        if status["phase"] == "Failed":
            return f"{status.get('reason')}: {status.get('message')}"
        failures = [event for event in api.get(_EVENTS)["items"] if event["reason"].startswith("Failed")]
        if sum(event.get("count", 1) for event in failures) > 1:  # The kubelet gets over a single one.
            return f"{failures[-1]['reason']}: {failures[-1]['message']}"
        return None

    words = ctx.wait_until(f"a trial pod to run on {node}", outcome, 180, log=f"{node}-kubelet")
    if words != "ran":
        raise Inconclusive(f"This machine cannot run a pod. {words}\nThe node's logs are in {ctx.logs}.")
    api.delete(pod)
    api.delete(account)

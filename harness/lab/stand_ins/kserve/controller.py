"""A stand-in for KServe's controller, in Standard mode."""

import threading
import traceback

from harness.lab.cluster.api import LabApi, LabApiError, Object, Watches, path_of
from harness.lab.stand_ins.kserve import status as kserve_status
from harness.lab.stand_ins.kserve.api import API
from harness.lab.stand_ins.kserve.objects import OWNER_LABEL, Unsupported, predictor_objects

Key = tuple[str, str]


class KServe:
    def __init__(self, api: LabApi) -> None:
        self._api = api
        self._changed = threading.Condition()
        self._pending: dict[Key, None] = {}
        self._running = False
        self._applied: dict[Key, list[Object]] = {}
        threading.Thread(target=self._work, daemon=True).start()

    def watches(self) -> Watches:
        owned = ("/apis/apps/v1/deployments", "/api/v1/pods")
        return {path_of(API, "InferenceService"): self._on_service} | {
            f"{path}?labelSelector={OWNER_LABEL}": self._on_owned for path in owned
        }

    def start(self) -> None:
        with self._changed:
            self._running = True
            self._changed.notify()

    def stop(self) -> None:
        """Changes pile up until the next start."""
        with self._changed:
            self._running = False

    def _on_service(self, _: str, service: Object) -> None:
        self._enqueue((service["metadata"]["namespace"], service["metadata"]["name"]))

    def _on_owned(self, _: str, owned: Object) -> None:
        self._enqueue((owned["metadata"]["namespace"], owned["metadata"]["labels"][OWNER_LABEL]))

    def _enqueue(self, key: Key) -> None:
        with self._changed:
            self._pending[key] = None
            self._changed.notify()

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._running and self._pending)
                key = next(iter(self._pending))
                del self._pending[key]
            try:
                self._reconcile(key)
            except Exception:
                traceback.print_exc()
                threading.Timer(1, self._enqueue, [key]).start()

    def _reconcile(self, key: Key) -> None:
        namespace, name = key
        service = self._api.find(path_of(API, "InferenceService", namespace, name))
        if service is None or "deletionTimestamp" in service["metadata"]:
            self._applied.pop(key, None)
            return
        try:
            deployment = self._make(key, predictor_objects(service))
        except Unsupported as what:
            message = f"The KServe stand-in does not implement {what}"
            self._report(service, kserve_status.refused(service, "Unsupported", message))
        except LabApiError as error:
            if error.status < 500:
                self._report(service, kserve_status.refused(service, "ReconcileFailed", str(error)))
            raise
        else:
            pods = self._api.get(f"{path_of('v1', 'Pod', namespace)}?labelSelector={OWNER_LABEL}={name}")[
                "items"
            ]
            self._report(service, kserve_status.observed(service, deployment, pods))

    def _make(self, key: Key, objects: list[Object]) -> Object:
        """Returns the Deployment as it now stands."""
        namespace, name = key[0], objects[0]["metadata"]["name"]
        if self._applied.get(key) == objects and (
            found := self._api.find(path_of("apps/v1", "Deployment", namespace, name))
        ):
            return found
        deployment, *_ = [self._api.apply(body) for body in objects]
        if objects[-1]["kind"] != "HorizontalPodAutoscaler":
            self._api.delete(path_of("autoscaling/v2", "HorizontalPodAutoscaler", namespace, name))
        self._applied[key] = objects
        return deployment

    def _report(self, service: Object, status: Object) -> None:
        if service.get("status") != status:
            path = path_of(
                API, "InferenceService", service["metadata"]["namespace"], service["metadata"]["name"]
            )
            replace = [{"op": "add", "path": "/status", "value": status}]
            self._api.request("PATCH", f"{path}/status", replace, "application/json-patch+json")

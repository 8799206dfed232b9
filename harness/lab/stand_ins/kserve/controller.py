"""A stand-in for KServe's controller, in Standard mode."""

import threading
import traceback
from contextlib import suppress

from harness.lab.cluster.api import LabApi, LabApiError, Object, Watches, path_of, path_to, timestamp
from harness.lab.stand_ins.kserve import objects, status
from harness.lab.stand_ins.kserve.api import API, RUNTIME_API
from harness.lab.stand_ins.kserve.objects import MODE, OWNER_LABEL, InvalidHost, InvalidSpec
from harness.lab.stand_ins.kserve.runtimes import resolved_predictor

Key = tuple[str, str]

_FINALIZER = "inferenceservice.finalizers"


class KServeStandIn:
    def __init__(self, api: LabApi) -> None:
        self._api = api
        self._changed = threading.Condition()
        self._pending: dict[Key, None] = {}
        self._running = False
        self._applied: dict[Key, dict[str, Object]] = {}
        threading.Thread(target=self._work, daemon=True).start()

    def watches(self) -> Watches:
        owned = ("/apis/apps/v1/deployments", "/api/v1/pods")
        runtimes = ("ServingRuntime", "ClusterServingRuntime")
        return {
            path_of(API, "InferenceService"): self._on_service,
            **{f"{path}?labelSelector={OWNER_LABEL}": self._on_owned for path in owned},
            **{path_of(RUNTIME_API, kind): self._on_runtime for kind in runtimes},
        }

    def start(self) -> None:
        with self._changed:
            self._running = True
            self._changed.notify()

    def stop(self) -> None:
        """Changes pile up until the next start, and no service can be deleted."""
        with self._changed:
            self._running = False

    def _on_service(self, _: str, service: Object) -> None:
        self._enqueue((service["metadata"]["namespace"], service["metadata"]["name"]))

    def _on_owned(self, _: str, owned: Object) -> None:
        self._enqueue((owned["metadata"]["namespace"], owned["metadata"]["labels"][OWNER_LABEL]))

    def _on_runtime(self, _: str, __: Object) -> None:
        for key in list(self._applied):
            self._enqueue(key)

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
        service = self._api.find(path_of(API, "InferenceService", *key))
        if service is None or not self._hold(service):
            self._applied.pop(key, None)
            return
        try:
            self._report(service, self._make(service, self._applied.setdefault(key, {})))
        except InvalidHost as error:
            self._warn(service, "InternalError", str(error))
        except InvalidSpec as error:
            self._report(service, status.refused(service, error.reason, str(error)))
        except LabApiError as error:
            self._warn(service, "InternalError", str(error))
            raise

    def _hold(self, service: Object) -> bool:
        """Keeps the finalizer on a service until it is deleted. Returns whether it lives on."""
        own = service["metadata"]
        lives, finalizers = "deletionTimestamp" not in own, own.get("finalizers", [])
        change: Object = {}
        if lives != (_FINALIZER in finalizers):
            change["finalizers"] = (
                [*finalizers, _FINALIZER] if lives else [f for f in finalizers if f != _FINALIZER]
            )
        if lives and own.get("annotations", {}).get(MODE) == "RawDeployment":
            own["annotations"][MODE] = "Standard"
            change["annotations"] = {MODE: "Standard"}
        if change:
            self._api.patch(
                path_to(service), {"metadata": change | {"resourceVersion": own["resourceVersion"]}}
            )
        if lives and "finalizers" in change:
            self._warn(service, "VirtualServiceCRDNotFound", "Istio's VirtualService CRD is not installed")
        return lives

    def _make(self, service: Object, applied: dict[str, Object]) -> Object:
        """Makes what the service asks for, deletes what it no longer does, and returns its status."""
        namespace, name = service["metadata"]["namespace"], service["metadata"]["name"]
        specs = service["spec"] | {"predictor": resolved_predictor(self._api, service)}
        made = {each: objects.component_objects(service, each, spec) for each, spec in specs.items()}
        wanted = {path_to(body): body for bodies in made.values() for body in bodies}
        for path, body in wanted.items():
            if applied.get(path) != body or (body["kind"] == "Deployment" and not self._api.find(path)):
                self._api.apply(body)
                applied[path] = body
        deployments = {each: self._api.get(path_to(bodies[0])) for each, bodies in made.items()}
        pods = self._api.get(
            f"{path_of('v1', 'Pod', namespace)}?labelSelector={OWNER_LABEL}={name},component=predictor"
        )
        seen = status.observed(service, deployments, pods["items"])
        ingress = objects.ingress(service)
        if objects.is_exposed(service) and "url" in seen:
            wanted[path_to(ingress)] = ingress
            if applied.get(path_to(ingress)) != ingress:
                self._api.apply(ingress)
        for path in applied.keys() - wanted.keys():
            self._api.delete(path)
        applied.clear()
        applied |= wanted
        return seen

    def _report(self, service: Object, seen: Object) -> None:
        """As the real one, it writes over the version that it read, and warns when that has gone stale."""
        if service.get("status") == seen:
            return
        try:
            self._api.request("PUT", f"{path_to(service)}/status", service | {"status": seen})
        except LabApiError as error:
            if error.status != 409:
                raise
            name = service["metadata"]["name"]
            stale = (
                "the object has been modified; please apply your changes to the latest version and try again"
            )
            self._warn(
                service, "UpdateFailed", f'Failed to update status for InferenceService "{name}": {stale}'
            )

    def _warn(self, service: Object, reason: str, message: str) -> None:
        own = service["metadata"]
        event = {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": f"{own['uid']}.{reason.lower()}", "namespace": own["namespace"]},
            "involvedObject": objects.reference(service) | {"namespace": own["namespace"]},
            "type": "Warning",
            "reason": reason,
            "message": message,
            "source": {"component": "v1beta1Controllers"},
            "lastTimestamp": timestamp(),
        }
        with suppress(LabApiError):  # a namespace that is being deleted takes none
            self._api.apply(event)

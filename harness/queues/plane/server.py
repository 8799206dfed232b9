"""The private API server: what may be sent to it, and how its answers are waited for."""

import threading
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from harness.core.errors import Inconclusive
from harness.kube.api.client import KubeClient, KubeError
from harness.kube.api.discovery import Routes, UnknownKind
from harness.kube.api.watch import Watch
from harness.kube.objects import Object
from harness.kube.operators.kueue.names import GROUP
from harness.queues.plane.programs import INTEGRATIONS, Programs

T = TypeVar("T")
R = TypeVar("R")

# Marks what stands for an object that has been judged already. No webhook sees it.
STAND_IN = "mlconform.dev/stand-in"
# Nothing else is ever sent. A Secret, a webhook configuration or an APIService could act on the world.
_ALLOWED = INTEGRATIONS.keys() | {
    (group, kind)
    for group, kinds in {
        "": "Namespace Node LimitRange ResourceQuota",
        "apps": "DaemonSet ReplicaSet",
        "batch": "CronJob",
        "node.k8s.io": "RuntimeClass",
        "scheduling.k8s.io": "PriorityClass",
        "resource.k8s.io": "DeviceClass ResourceClaimTemplate ResourceSlice",
        "trainer.kubeflow.org": "TrainingRuntime ClusterTrainingRuntime",
        GROUP: "AdmissionCheck ClusterQueue Cohort LocalQueue ResourceFlavor Topology Workload "
        "WorkloadPriorityClass",
    }.items()
    for kind in kinds.split()
}
_SILENT_SECONDS = 120
_SAY_EVERY = 3
# Kueue tries again after 5 ms, and each time after twice as long. This many failures outlast a cache's lag.
_FAILURES = 9


class Refused(Exception):
    """The server will not take an object. The argument has its words."""


def is_allowed(body: Object) -> bool:
    return (str(body["apiVersion"]).rpartition("/")[0], body["kind"]) in _ALLOWED


class Server:
    def __init__(self, programs: Programs, say: Callable[[str], None]) -> None:
        self.programs, self.say = programs, say
        self.client = KubeClient(programs.kubeconfig, programs.context, 60, 0)
        self.changed = threading.Condition()
        self.kueue_api = f"{GROUP}/{programs.kueue_api}"
        self._routes = Routes((), {}, {}, self.client)
        self._watches: list[Watch] = []
        self._pool = ThreadPoolExecutor(8)
        self._said = time.monotonic()

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        for watch in self._watches:
            watch.close()

    def serves(self, body: Object) -> bool:
        try:
            return is_allowed(body) and bool(self._routes.kind_of(body))
        except UnknownKind:
            return False

    def collection(self, kind: str, namespace: str | None = None, api_version: str = "") -> str:
        """By default of one of Kueue's kinds."""
        body = {"apiVersion": api_version or self.kueue_api, "kind": kind}
        if not is_allowed(body):
            raise Inconclusive(f"A {kind} is never given to the private control plane.")
        return self._routes.path(self._routes.kind_of(body), namespace)

    def path_to(self, body: Object) -> str:
        metadata = body["metadata"]
        collection = self.collection(body["kind"], metadata.get("namespace"), body["apiVersion"])
        return f"{collection}/{metadata['name']}"

    def create(self, body: Object, **query: str) -> Object:
        path = self.collection(body["kind"], body["metadata"].get("namespace"), body["apiVersion"])
        return self.send("POST", path, body, **query)

    def send(self, method: str, path: str, body: Object | None = None, **query: str) -> Object:
        try:
            return self.client.send(method, path, body, **query)
        except KubeError as error:
            if error.status in (400, 403, 404, 413, 422) or "denied the request" in error.words:
                raise Refused(error.words) from None
            self.programs.require_alive()
            raise

    def restore(self, objects: Sequence[Object]) -> None:
        """Straight into the store, so each keeps its uid, its age and its status. Nothing validates them."""
        self.programs.restore(list(filter(is_allowed, objects)))

    def each(self, work: Callable[[T], R], items: Iterable[T], doing: str = "") -> list[R]:
        """Side by side. `doing` is for a line of progress."""
        every, done = list(items), []
        for result in self._pool.map(work, every):
            done.append(result)
            self.progress(doing, len(done), len(every))
        return done

    def progress(self, doing: str, done: int, total: int) -> None:
        self._now_and_then(doing and f"{doing}: {done} of {total}")

    def _now_and_then(self, line: str, every: float = _SAY_EVERY) -> None:
        if line and time.monotonic() - self._said > every:
            self._said = time.monotonic()
            self.say(line)

    def watch(self, path: str, selector: str = "", **options: Any) -> Watch:
        self._watches.append(Watch(self.client, self.changed, path, {"labelSelector": selector}, **options))
        return self._watches[-1]

    def failures(self) -> dict[tuple[str, str], str]:
        """Kueue's words on each object that it keeps failing to reconcile, by namespace and name."""
        errors = self.programs.reconcile_errors()
        return {key: each[-1] for key, each in errors.items() if len(each) >= _FAILURES}

    def has_settled(self, open_: Callable[[], Collection[object]], seconds: float, what: str = "") -> bool:
        """Waits until nothing is open, or for this long with no less of it."""
        least, end = None, 0.0
        while True:
            with self.changed:
                began = time.thread_time()
                if not (left := len(open_())):
                    return True
                spent = time.thread_time() - began
                if least is None or left < least:
                    least, end = left, time.monotonic() + seconds
                if time.monotonic() > end:
                    return False
                # Less often, so that the progress of the work around this wait gets its turn.
                self._now_and_then(what and f"Waiting for {what}: {left} to go", 2 * _SAY_EVERY)
                self.programs.require_alive()
                if broken := next(filter(None, (watch.broken for watch in self._watches)), None):
                    raise Inconclusive(f"A watch of the private control plane was lost: {broken}")
                self.changed.wait(0.1)
            time.sleep(10 * spent)  # looking at everything after each event would cost the square

    def wait(self, what: str, open_: Callable[[], Collection[object]]) -> None:
        """For what a program that runs always does."""
        if not self.has_settled(open_, _SILENT_SECONDS, what):
            raise Inconclusive(
                f"The private control plane could not judge. Waited {_SILENT_SECONDS} s for {what}."
            )

"""Where a replay takes place."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from harness.core.errors import Failure
from harness.core.target.policy import Deadline
from harness.core.waiting import Overdue
from harness.kube.api.client import KubeClient
from harness.kube.api.discovery import Routes
from harness.kube.case.observer import Observer, Unanswered
from harness.kube.inventory.objects import GroupKind
from harness.kube.objects import Object
from harness.queues.reading.listing import served_kind

T = TypeVar("T")


def not_answering(evidence: Failure) -> Failure:
    message = f"Kueue is not answering. Check that its controller runs. {evidence}"
    return Failure(message, expected=evidence.expected, observed=evidence.observed)


@dataclass(frozen=True)
class ReplayStage:
    """`send` creates from an apiVersion, a kind, a name and a spec, in `namespace` and matching `selector`."""

    client: KubeClient
    routes: Routes
    observer: Observer
    namespace: str
    prefix: str
    selector: str
    send: Callable[[str, GroupKind, str, Object], Object]
    admit: Deadline
    quiet: Deadline

    def api_version(self, kind: GroupKind) -> str:
        return self.routes.api_version(served_kind(self.routes, kind) or kind.name)

    def create(self, kind: GroupKind, name: str, spec: Object) -> Object:
        try:
            return self.send(self.api_version(kind), kind, name, spec)
        except Unanswered as failure:
            raise not_answering(failure) from None

    def answer(
        self,
        what: str,
        check: Callable[[], T | None],
        last_seen: Callable[[], str],
        refused: Callable[[], bool] = lambda: False,
    ) -> T:
        """Waits for what a Kueue that runs always does, unless it has `refused`. `what` follows "Kueue to"."""
        try:
            return self.observer.wait(f"Kueue to {what}", check, self.admit, last_seen)
        except Overdue as overdue:
            with self.observer.changed:
                raise overdue if refused() else not_answering(overdue) from None

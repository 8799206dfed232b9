"""Where a replay takes place."""

from collections.abc import Callable
from dataclasses import dataclass

from harness.core.target.policy import Deadline
from harness.kube.api.client import KubeClient
from harness.kube.api.discovery import Routes
from harness.kube.case.observer import Observer
from harness.kube.objects import Object


@dataclass(frozen=True)
class ReplayStage:
    """`create` takes a kind, a name and a spec. What it makes is in `namespace`, and matches `selector`."""

    client: KubeClient
    routes: Routes
    observer: Observer
    namespace: str
    prefix: str
    selector: str
    create: Callable[[str, str, Object], Object]
    admit: Deadline
    quiet: Deadline

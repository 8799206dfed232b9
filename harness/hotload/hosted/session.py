"""The `hotload` fixture on a hosted service."""

from collections.abc import Callable
from functools import cached_property
from uuid import uuid4

from harness.core.capabilities import Need
from harness.core.errors import Failure, Inconclusive, Missing, Skip
from harness.core.ownership.ledger import LedgerEntry
from harness.core.ownership.names import random_tag
from harness.core.ownership.spending import require_cap
from harness.core.run import CaseRun
from harness.core.timeline import note
from harness.hotload.hosted.borrowing import borrow
from harness.hotload.hosted.deployment import HostedDeployment
from harness.hotload.hosted.driver import HostedDriver
from harness.hotload.hosted.publisher import BucketPublisher
from harness.hotload.hosted.removal import delete_and_confirm
from harness.hotload.hosted.service import DEPLOYMENT, HostedResource, Service
from harness.hotload.session import Hotload


class HostedHotload(Hotload):
    """The `hotload` fixture on a service with a control plane. `service` is its API."""

    takes_deltas = True

    def __init__(self, case_run: CaseRun, driver: HostedDriver) -> None:
        super().__init__(case_run, lambda: driver.weights)
        self.service = driver.service
        self._driver = driver
        self._entries: dict[tuple[str, str], LedgerEntry] = {}

    @cached_property
    def publish(self) -> BucketPublisher:
        """Puts snapshots in the target's bucket."""
        return BucketPublisher(self._case, self._driver.bucket)

    @property
    def can_create(self) -> bool:
        """Whether the target has a request and a spending cap, which `create` needs."""
        return self._case.has(Need.HOTLOAD_CREATE)

    def deployment(self) -> HostedDeployment:
        self._check_storage()
        existing = self.service.settings.deployment
        if existing and existing.disposable and existing.id:
            borrow(self._case, self.service, self._driver.bucket, self.publish, existing.id)
            deployment = self.handle(existing.id)
            deployment.wait_ready()
        else:
            created = self.create()
            deployment = self.handle(created.id, self._growth_of(created))
            deployment.wait_ready()
            deployment.wait_answering()
        note("ready", "deployment")
        return deployment

    def create(self, *, hot_load: bool = True) -> HostedResource:
        """Create a deployment from the target's request, with whatever it needs first, and do not wait for
        it.
        """
        number = len(self._entries) or ""
        resources = self.service.blueprint(lambda part: self._case.name(f"{part}{number}"), hot_load=hot_load)
        rate = self._driver.rate(resources)
        require_cap(self._case.target.spending, DEPLOYMENT, rate.usd, rate.gpu_hours)
        for resource in resources:
            self._own(resource, resource.gpus)
            self.service.create(resource)
            self.service.wait_usable(resource)
            note(f"{resource.kind} created", "deployment")
        return resources[-1]

    def handle(self, id: str, grow: Callable[[], None] | None = None) -> HostedDeployment:
        """The deployment with this id, to wait for and to ask."""
        loads = Need.HOTLOAD_CHECKPOINTS in self._case.spec.needs
        return HostedDeployment(
            self._case, self.service, id, self.publish if loads else None, self.weights if loads else (), grow
        )

    def repeat(self, resource: HostedResource, *, new_id: bool = False, new_name: bool = False) -> None:
        """Send a create call again, with no handling of its refusal."""
        id = str(uuid4()) if new_id else resource.id
        twin = self.service.renamed(resource, id, self._case.name("twin") if new_name else resource.name)
        self._own(twin, gpus=0)  # if it is accepted, the case fails and it is removed at once
        self.service.submit(twin)

    def listed(self, resource: HostedResource) -> list[str]:
        """The ids of everything that the API lists under this one's id or name."""
        listing = self.service.resources(resource.kind)
        return [other.id for other in listing if resource.id == other.id or resource.name == other.name]

    def delete(self, resource: HostedResource) -> None:
        """Delete what `create` made, and wait until the API no longer has it."""
        delete_and_confirm(self.service, resource)
        self._case.run.ledger.mark_gone(self._entries[resource.id, resource.name])
        note(f"{resource.kind} gone", "deployment")

    def impatient(self, *, wrong_token: bool = False) -> Service:
        """The API with few retries, for a call that is meant to be refused, so that a 500 is soon reported."""
        token = f"mlconform-no-such-token-{random_tag(12)}" if wrong_token else self.service.token
        service = self._driver.connect(token, attempts=5)
        self._case.stack.callback(service.close)
        return service

    def _growth_of(self, deployment: HostedResource) -> Callable[[], None] | None:
        if (larger := self.service.with_another_replica(deployment)) is None:
            return None

        def grow() -> None:
            self._own(larger, larger.gpus - deployment.gpus)
            self.service.update(larger)

        return grow

    def _own(self, resource: HostedResource, gpus: float) -> None:
        ref, rate = {"id": resource.id}, gpus * self.service.settings.usd_per_gpu_hour
        self._entries[resource.id, resource.name] = self._case.own(
            "hotload", self.service.scope, resource.kind, resource.name, ref, usd_per_hour=rate, gpus=gpus
        )

    def _check_storage(self) -> None:
        """Once a process, so that no GPU is paid for only to find that the bucket refuses uploads."""
        if not self._driver.storage_works:
            trial = self.publish.trial()
            if refused := trial.why_no_cleanup():
                raise Skip(Missing.NO_PERMISSION, "Snapshots would be left in the bucket", refused)
            try:
                trial.write("access")
                trial.clear()
            except Failure as refusal:
                raise Inconclusive(f"{refusal} C31 checks each right.", code="storage") from None
            self._driver.storage_works = True

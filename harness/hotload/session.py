"""The `hotload` fixture: everything that one case does to the vendor's service."""

from collections.abc import Callable
from functools import cached_property
from uuid import uuid4

from harness.core.capabilities import Need
from harness.core.errors import Failure, Inconclusive
from harness.core.ledger import Thing
from harness.core.names import random_tag
from harness.core.run import CaseRun
from harness.core.spending import require_cap
from harness.core.timeline import note
from harness.hotload.borrowing import borrow
from harness.hotload.deployment import Deployment
from harness.hotload.driver import HotloadDriver
from harness.hotload.publisher import Publisher
from harness.hotload.removal import delete_and_confirm
from harness.hotload.service import DEPLOYMENT, Resource, Service
from harness.hotload.traffic import Traffic
from harness.hotload.weights import Weights


class Hotload:
    def __init__(self, case_run: CaseRun, driver: HotloadDriver) -> None:
        self.service = driver.service
        self._case = case_run
        self._driver = driver
        self._things: dict[tuple[str, str], Thing] = {}

    @property
    def weights(self) -> tuple[Weights, Weights]:
        """A and B. Two that answer alike are an error here, before anything is created."""
        return self._driver.weights

    @cached_property
    def publish(self) -> Publisher:
        return Publisher(self._case, self._driver.bucket)

    @property
    def can_create(self) -> bool:
        return self._case.has(Need.HOTLOAD_CREATE)

    def deployment(self) -> Deployment:
        """One that hot-loads and is ready: the target's disposable one, else a new one."""
        self._check_storage()
        existing = self.service.settings.deployment
        if existing and existing.disposable:
            borrow(self._case, self.service, self._driver.bucket, self.publish, existing.id)
            deployment = self.handle(existing.id)
            deployment.wait_ready()
        else:
            deployment = self.handle(self.create().id)
            deployment.wait_ready()
            deployment.wait_answering()
        note("ready", "deployment")
        return deployment

    def create(self, *, hot_load: bool = True) -> Resource:
        """A deployment from the target's request, with whatever it needs first."""
        resources = self.service.blueprint(self._namer(), hot_load=hot_load)
        rate = self._driver.rate(resources)
        require_cap(self._case.target.spending, DEPLOYMENT, rate.usd, rate.gpu_hours)
        for resource in resources:
            self._own(resource, resource.gpus)
            self.service.create(resource)
            note(f"{resource.kind} created", "deployment")
        return resources[-1]

    def handle(self, id: str) -> Deployment:
        loads = Need.HOTLOAD_CHECKPOINTS in self._case.spec.needs
        return Deployment(
            self._case, self.service, id, self.publish if loads else None, self.weights if loads else ()
        )

    def repeat(self, resource: Resource, *, new_id: bool = False, new_name: bool = False) -> None:
        """Send a create call again, with no handling of its refusal."""
        id = str(uuid4()) if new_id else resource.id
        twin = self.service.renamed(resource, id, self._case.name("twin") if new_name else resource.name)
        self._own(twin, gpus=0)  # if it is accepted, the case fails and it is removed at once
        self.service.submit(twin)

    def listed(self, resource: Resource) -> list[str]:
        """The ids of everything that the API lists under this one's id or name."""
        listing = self.service.resources(resource.kind)
        return [other.id for other in listing if resource.id == other.id or resource.name == other.name]

    def delete(self, resource: Resource) -> None:
        delete_and_confirm(self.service, resource)
        self._case.run.ledger.mark_gone(self._things[resource.id, resource.name])
        note(f"{resource.kind} gone", "deployment")

    def traffic(self, deployment: Deployment) -> Traffic:
        return Traffic(deployment, self._case.target.deadline("hotload.load"))

    def impatient(self, *, wrong_token: bool = False) -> Service:
        """For a call that is meant to be refused: few retries, so that a 500 is soon reported."""
        token = f"mlconform-no-such-token-{random_tag(12)}" if wrong_token else self.service.token
        service = self._driver.connect(token, attempts=5)
        self._case.stack.callback(service.close)
        return service

    def _namer(self) -> Callable[[str], str]:
        number = len(self._things)
        return lambda part: self._case.name(f"{part}{number or ''}")

    def _own(self, resource: Resource, gpus: float) -> None:
        self._things[resource.id, resource.name] = self._case.own(
            "hotload",
            self.service.scope,
            resource.kind,
            resource.name,
            {"id": resource.id},
            usd_per_hour=gpus * self.service.settings.usd_per_gpu_hour,
            gpus=gpus,
        )

    def _check_storage(self) -> None:
        """Once a process, so that no GPU is paid for only to find that the bucket refuses uploads."""
        if not self._driver.storage_works:
            trial = self.publish.trial()
            try:
                trial.write("access")
                trial.clear()
            except Failure as refusal:
                raise Inconclusive(f"{refusal} C31 checks each right.", code="storage") from None
            self._driver.storage_works = True

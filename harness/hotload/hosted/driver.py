"""Probes a hosted service, and removes what runs made there."""

import json
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cached_property

from harness.core.capabilities import Need, present
from harness.core.cases.catalog import CaseSpec
from harness.core.clients.storage import Bucket
from harness.core.driver import Driver, Findings, Found
from harness.core.errors import Inconclusive, Missing, Skip, UsageError
from harness.core.ownership.ledger import LedgerEntry
from harness.core.ownership.spending import Cost
from harness.core.probing import probed
from harness.core.run import CaseRun, Run
from harness.core.secrets import Masked
from harness.core.target import Target
from harness.core.user_values import masked
from harness.hotload.hosted import probe, removal
from harness.hotload.hosted.service import HostedResource, Service
from harness.hotload.hosted.trial import UPLOAD
from harness.hotload.publishing import SNAPSHOT
from harness.hotload.weights import Weights, read_pair

# With three calls in ten lost, twelve tries fail once in two million.
_ATTEMPTS = 12
_MINUTES_OF_USE = 10
_INHERENT = (Need.HOTLOAD_CONTROL_PLANE, Need.HOTLOAD_NEW_SNAPSHOTS)
PLAIN_DEPLOYMENT = "deployment without hot-load"


class HostedDriver(Driver):
    name = "hotload"

    def __init__(self, target: Target, vendor: type[Service]) -> None:
        super().__init__(target)
        self._vendor = vendor
        assert target.hotload
        self.settings = target.hotload
        self.storage_works = False
        for key in ("folder", "adapters"):
            if getattr(self.settings, key):
                raise UsageError(
                    f"{target.file}: hotload.{key}: is for a server of your own, not for {self.settings.vendor}. "
                    "Remove it, or set hotload.vendor."
                )

    def connect(self, token: str | None, attempts: int) -> Service:
        return self._vendor(self.target, token, attempts)

    @cached_property
    def service(self) -> Service:
        return self.connect(self.target.secret(*self.settings.token_env), _ATTEMPTS)

    @cached_property
    def _bucket(self) -> Bucket | None:
        return Bucket(self.target, self.service.storage) if self.service.storage else None

    @property
    def bucket(self) -> Bucket:
        if self._bucket is None:
            raise Skip(Missing.NOT_CONFIGURED, "No bucket is named", "Set hotload.storage.")
        return self._bucket

    @cached_property
    def weights(self) -> tuple[Weights, Weights]:
        return read_pair(self.settings)

    def rate(self, resources: Sequence[HostedResource] | None = None) -> Cost:
        """Of one deployment for an hour, at its largest."""
        gpus = sum(resource.gpus for resource in resources or self.service.blueprint(str))
        return Cost(gpus * self.settings.usd_per_gpu_hour, gpus)

    def scopes(self) -> set[str]:
        return {self.service.scope, *([self._bucket.scope] if self._bucket else [])}

    def probe(self, cases: Sequence[CaseSpec]) -> Findings:
        with closing(self.connect(self.service.token, attempts=1)) as service:
            checkpoints = probed(Need.HOTLOAD_CHECKPOINTS, lambda: probe.checkpoints(service))
            api = probed(Need.HOTLOAD, lambda: probe.api(service))
            storage = probed(Need.HOTLOAD_STORAGE, lambda: probe.storage(self.bucket))
            creation = probed(Need.HOTLOAD_CREATE, lambda: probe.creation(service, api, self.rate()))
            deployment = probed(
                Need.HOTLOAD_DEPLOYMENT, lambda: probe.deployment(service, api, creation, self._bucket)
            )
        inherent = [present(need, service.title) for need in _INHERENT]
        return Findings(
            [api, storage, checkpoints, creation, deployment, *inherent],
            identity={"hotload": service.scope},
            versions={"hotload": service.title},
        )

    def remove(self, entry: LedgerEntry) -> None:
        if entry.kind in (SNAPSHOT, UPLOAD):
            removal.remove_snapshot(self.service, self.bucket, entry)
        else:
            removal.remove_resource(self._signed_in(), entry)

    def remove_all(self, entries: Sequence[LedgerEntry]) -> Iterator[tuple[LedgerEntry, str | None]]:
        """What bills goes first, and no snapshot goes while a deployment of ours could be loading it."""
        order = [*self.service.kinds, SNAPSHOT, UPLOAD]
        return super().remove_all(sorted(entries, key=lambda entry: order.index(entry.kind)))

    def handed_over(self, entry: LedgerEntry) -> bool:
        return entry.kind == SNAPSHOT and removal.is_handed_over(self.service, self.bucket, entry)

    def find(self) -> Iterator[Found]:
        yield from removal.find_resources(self._signed_in())  # what bills counts even if the bucket fails
        if self._bucket:
            yield from removal.find_snapshots(self.service, self._bucket)

    def estimate(self, case: CaseSpec, variant: str | None) -> Cost:
        if not (created := self._created_by(case)):
            return Cost()
        hours, rate = len(created) * (self.settings.minutes_to_ready + _MINUTES_OF_USE) / 60, self.rate()
        return Cost(rate.usd * hours, rate.gpu_hours * hours)

    def preview(self, case: CaseSpec, run: Run, *, server: bool) -> str:
        lines = ["# This API has no dry run, so the server was not asked."] if server else []
        for hot_load in self._created_by(case):
            for resource in self.service.blueprint(CaseRun(run, case).name, hot_load=hot_load):
                lines += [f"# creates a {resource.kind}:", json.dumps(masked(resource.body), indent=2)]
        if Need.HOTLOAD_DEPLOYMENT in case.needs and self._borrows and self.settings.deployment:
            lines.append(f"# replaces the weights of the existing deployment {self.settings.deployment.id}")
        if SNAPSHOT in case.creates and self._bucket:
            lines.append(f"# writes under s3://{self._bucket.name}/{self._bucket.key(f'mlc-{run.id}-')}*")
        return Masked("".join(f"{line}\n" for line in lines))

    def end(self) -> None:
        if "service" in self.__dict__:
            self.service.close()

    @property
    def _borrows(self) -> bool:
        return bool(self.settings.deployment and self.settings.deployment.disposable)

    def _created_by(self, case: CaseSpec) -> list[bool]:
        """For each deployment that the case creates, whether it hot-loads."""
        if self.settings.request is None:
            return []
        own = Need.HOTLOAD_DEPLOYMENT in case.needs and not self._borrows
        return [True] * own + [False] * (PLAIN_DEPLOYMENT in case.creates)

    def _signed_in(self) -> Service:
        if not self.service.token:
            raise Inconclusive(f"{' or '.join(self.settings.token_env)} is not set.", code="credentials")
        return self.service

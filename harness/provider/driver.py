"""Probes, removal and estimates for every provider in the target."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial

from harness.core.cases.catalog import CaseSpec
from harness.core.driver import Driver, Findings, Found
from harness.core.errors import Inconclusive
from harness.core.ownership.ledger import LedgerEntry
from harness.core.ownership.names import owned_name, owner_of
from harness.core.ownership.spending import Cost
from harness.core.run import Run
from harness.core.target import Target
from harness.core.waiting import Overdue, poll
from harness.provider import probing, registry
from harness.provider.bucket import lease
from harness.provider.bucket.job_bucket import JobBucket
from harness.provider.interface.contract import Handle, Previews, Provider, Rate
from harness.provider.interface.spec import JobSpec, Limits, ServeSpec

RESOURCE = "GPU resource"
SERVER = "GPU resource that serves"
FOLDER = "bucket folder"


@dataclass
class ProviderFacts:
    """What the probes learned that cases need again. It travels to workers as plain data."""

    free_workers: dict[str, int | None] = field(default_factory=dict)  # by provider; None with no quota


class ProviderDriver(Driver):
    name = "provider"

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        assert target.provider
        self.section = target.provider
        self.store = JobBucket(target, self.section.storage) if self.section.storage else None
        self.failed_machines: dict[str, set[str]] = {name: set() for name in self.section.providers}
        self._providers: dict[str, Provider] = {}
        self._rates: dict[str, Rate] = {}
        self._lease: lease.BucketLease | None = None

    def provider(self, name: str) -> Provider:
        if name not in self._providers:
            self._providers[name] = registry.build(registry.context_of(self.target, name))
        return self._providers[name]

    def variants(self) -> list[str]:
        return list(self.section.providers)

    def scope(self, name: str) -> str:
        return f"{name} at {self.section.providers[name].url}"

    def scopes(self) -> set[str]:
        return {*map(self.scope, self.variants()), *([self.store.scope] if self.store else [])}

    def probe(self, cases: Sequence[CaseSpec]) -> Findings:
        findings, facts = Findings(capacity=self.section.parallel), ProviderFacts()
        needs = {need for case in cases for need in case.needs}
        for name, settings in self.section.providers.items():
            context = replace(registry.context_of(self.target, name), attempts=2)
            found = probing.probe(context, self.store, needs)
            findings.capabilities += found.capabilities
            facts.free_workers[name] = found.free_workers
            findings.identity[name] = settings.url
            if found.rate:
                self._rates[name] = found.rate
        findings.facts[self.name] = asdict(facts)
        return findings

    def estimate(self, case: CaseSpec, variant: str | None) -> Cost:
        rate = self._rates.get(variant or "")
        hours = case.accelerators * self.section.usual_rental / 3600
        return Cost(hours * rate.usd_per_hour, hours) if rate else Cost()

    def begin(self, run: Run) -> None:
        may_rent = self.target.spending and any(self.provider(one).is_configured() for one in self.variants())
        if self.store and may_rent and not self.store.missing_variables():
            # If the bucket fails, so do the cases that need it, and they say why.
            with suppress(Inconclusive):
                self.store.check_access()
                folder = owned_name(run.owner(), lease.SUFFIX)
                run.ledger.add(LedgerEntry(self.name, self.store.scope, FOLDER, folder))
                seconds = self.target.deadline("provider.lease").seconds
                self._lease = lease.BucketLease(self.store, folder, seconds)

    def end(self) -> None:
        if self._lease:
            self._lease.stop()

    def remove(self, entry: LedgerEntry) -> None:
        if entry.kind == FOLDER:
            self._remove_folder(entry.name)
        else:
            self._remove_resource(entry)

    def _remove_folder(self, name: str) -> None:
        assert self.store
        if self._lease and self._lease.folder == name:
            self._lease.stop()
        with self.store.explained(f"remove {name}"):
            try:
                self.store.remove_folder(name)
            except Inconclusive:  # a dying job's last write was on its way
                self.store.remove_folder(name)

    def _remove_resource(self, entry: LedgerEntry) -> None:
        provider = self.provider(entry.ref["provider"])
        if missing := provider.preflight():
            raise Inconclusive(f"{' and '.join(missing)} not set", code="credentials")
        if "handle" in entry.ref:
            # By id first, which works even where the listing is wrong.
            provider.destroy(Handle.from_json(entry.ref["handle"]))
            if not entry.ref.get("found"):
                provider.gc(entry.name)
            return
        # With no handle the create call may still be on its way.
        listed, settle = (
            partial(provider.gc, entry.name, dry_run=True),
            self.target.deadline("provider.settle"),
        )
        with suppress(Overdue):
            poll("a resource that may have been created", listed, bool, settle)
        provider.gc(entry.name)

    def find(self) -> Iterator[Found]:
        """A provider that cannot be listed raises last, so that it hides nothing that another bills for."""
        entries: list[LedgerEntry] = []
        alive: dict[str, bool | None] = {}
        problems = []
        for listing in (*(self._rented(name) for name in self.variants()), self._stored(alive)):
            try:
                entries += listing
            except Inconclusive as problem:
                problems.append(str(problem))
        yield from (Found(e, owner, alive.get(owner.run_id)) for e in entries if (owner := owner_of(e.name)))
        if problems:
            raise Inconclusive("; ".join(problems))

    def _rented(self, name: str) -> Iterator[LedgerEntry]:
        provider = self.provider(name)
        if missing := provider.preflight():
            raise Inconclusive(f"{name} cannot be listed: {' and '.join(missing)} not set")
        for resource in provider.sweep_orphans((), dry_run=True):
            handle = Handle(name, resource.id, resource.name)
            ref = {"provider": name, "handle": handle.to_json(), "found": True}
            yield LedgerEntry(self.name, self.scope(name), RESOURCE, resource.name, ref)

    def _stored(self, alive: dict[str, bool | None]) -> Iterator[LedgerEntry]:
        """Fills in `alive` from the leases that it passes."""
        if not self.store:
            return
        if missing := self.store.missing_variables():
            raise Inconclusive(f"The bucket cannot be listed: {' and '.join(missing)} not set")
        with self.store.explained("list folders"):
            # Leases go last, so that a sweep that is itself cut short can be run again.
            for folder in sorted(self.store.folders(), key=lambda name: (name.endswith(lease.SUFFIX), name)):
                if folder.endswith(lease.SUFFIX) and (owner := owner_of(folder)):
                    alive[owner.run_id] = lease.is_held(self.store, folder)
                yield LedgerEntry(self.name, self.store.scope, FOLDER, folder)

    def preview(self, case: CaseSpec, run: Run, *, server: bool) -> str:
        lines = [f"# creates: {kind}" for kind in case.creates] or ["# creates nothing"]
        for name, settings in self.section.providers.items():
            provider = self.provider(name)
            if RESOURCE not in case.creates or not isinstance(provider, Previews):
                continue
            rate = provider.hourly_rate(settings.gpu).usd_per_hour if provider.is_configured() else 0
            ceiling, limits = rate * self.section.price_margin, Limits.of(self.target)
            rental = (owned_name(run.owner(), "job1"), settings.gpu, ceiling, limits, "PROGRAM_URL")
            specs: list[JobSpec | ServeSpec] = [JobSpec(*rental, "ORDER_URL", "HEARTBEAT_URL", "RESULT_URL")]
            if SERVER in case.creates:
                specs.append(ServeSpec(*rental, "ADAPTER_URL"))
            lines.append(f"# {name}, for each job; the presigned URLs are made when the case runs")
            for call, body in (request for spec in specs for request in provider.preview(spec)):
                lines += [f"# {call}", json.dumps(body, indent=2)]
        return "\n".join(lines) + "\n"

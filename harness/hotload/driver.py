"""The driver of the target's `hotload` section. It hands each call to the driver of one of its servers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.core import registry
from harness.core.cases.catalog import CaseSpec
from harness.core.driver import Driver, Findings, Found
from harness.core.errors import UsageError
from harness.core.ownership.ledger import LedgerEntry
from harness.core.ownership.spending import Cost
from harness.core.run import Run
from harness.core.support.documents import nearest
from harness.core.target import Target
from harness.core.target.hotload import HotloadSection, HotloadServer
from harness.hotload.engines.driver import EngineDriver
from harness.hotload.engines.engine import Engine
from harness.hotload.hosted.driver import HostedDriver
from harness.hotload.hosted.service import Service

VENDORS: dict[str, type[Service] | type[Engine]] = registry.load_all(registry.HOTLOAD_VENDORS)


class HotloadDriver(Driver):
    name = "hotload"

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        assert target.hotload
        # By variant. The section's own server has the empty name.
        self.servers: dict[str, HostedDriver | EngineDriver] = {}
        for name, settings in {"": target.hotload, **target.hotload.also}.items():
            self._add(name, settings)

    def _add(self, name: str, settings: HotloadServer) -> None:
        where = f"{self.target.file}: hotload{f'.also.{name}' if name else ''}"
        if name in self.servers:
            raise UsageError(f"{where}: its name is taken by another server's adapters. Rename it.")
        if (vendor := VENDORS.get(settings.vendor)) is None:
            raise UsageError(
                f"{where}.vendor: {settings.vendor!r} is not installed. {nearest(settings.vendor, VENDORS)}"
            )
        alone = HotloadSection.model_construct(settings.model_fields_set, **{**dict(settings), "also": {}})
        target = self.target.model_copy(update={"hotload": alone})
        if issubclass(vendor, Service):
            self.servers[name] = HostedDriver(target, vendor)
            return
        if settings.api_url is None:
            raise UsageError(
                f"{where}.api_url: is missing. Give the server's address, as http://127.0.0.1:8080."
            )
        self.servers[name] = EngineDriver(
            target, vendor, adapters=bool(settings.adapters and not settings.checkpoints)
        )
        if settings.adapters and settings.checkpoints:
            self.servers.setdefault(f"{name}-lora".lstrip("-"), EngineDriver(target, vendor, adapters=True))

    def variants(self) -> list[str]:
        return list(self.servers) if len(self.servers) > 1 else []

    def variants_of(self, case: CaseSpec) -> list[str]:
        """A further server is left out of what its kind can never do, or that skip would fail a profile."""
        return [
            name
            for name, server in self.servers.items()
            if not (name and isinstance(server, EngineDriver) and server.lacks().keys() & set(case.needs))
        ]

    def scopes(self) -> set[str]:
        return {scope for server in self.servers.values() for scope in server.scopes()}

    def probe(self, cases: Sequence[CaseSpec]) -> Findings:
        total = Findings()
        for name, server in self.servers.items():
            found, suffix = server.probe(cases), f"[{name}]" if name else ""
            total.capabilities += [replace(one, name=one.name + suffix) for one in found.capabilities]
            total.identity |= {key + suffix: value for key, value in found.identity.items()}
            total.versions |= {key + suffix: value for key, value in found.versions.items()}
        return total

    def remove(self, entry: LedgerEntry) -> None:
        self._holder(entry).remove(entry)

    def remove_all(self, entries: Sequence[LedgerEntry]) -> Iterator[tuple[LedgerEntry, str | None]]:
        # What bills goes first.
        for server in sorted(self.servers.values(), key=lambda one: isinstance(one, EngineDriver)):
            yield from server.remove_all([entry for entry in entries if self._holder(entry) is server])

    def handed_over(self, entry: LedgerEntry) -> bool:
        return self._holder(entry).handed_over(entry)

    def find(self) -> Iterator[Found]:
        """One server that cannot be listed does not hide what is on the others."""
        problems: list[Exception] = []
        for server in self.servers.values():
            try:
                yield from (found for found in server.find() if self._holder(found.entry) is server)
            except Exception as error:
                problems.append(error)
        if problems:
            raise problems[0]

    def estimate(self, case: CaseSpec, variant: str | None) -> Cost:
        return self.servers[variant or ""].estimate(case, None)

    def preview(self, case: CaseSpec, run: Run, *, server: bool) -> str:
        return "".join(
            self.servers[name].preview(case, run, server=server) for name in self.variants_of(case)
        )

    def end(self) -> None:
        for server in self.servers.values():
            server.end()

    def _holder(self, entry: LedgerEntry) -> Driver:
        return next(server for server in self.servers.values() if entry.scope in server.scopes())

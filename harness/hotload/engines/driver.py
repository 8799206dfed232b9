"""Probes a server that the user runs, and puts it back as it was."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cached_property
from pathlib import Path

from harness.core.capabilities import Capability, Need, State, absent, present
from harness.core.cases.catalog import CaseSpec
from harness.core.driver import Driver, Findings, Found
from harness.core.errors import Missing, Skip, UsageError
from harness.core.ownership.ledger import LedgerEntry
from harness.core.ownership.names import owner_of
from harness.core.probing import probed
from harness.core.run import Run
from harness.core.target import Target
from harness.hotload.engines.engine import Engine
from harness.hotload.engines.first_state import NOTE, SWAPPED, notes_on, put_back
from harness.hotload.probing import CALL_IT_DISPOSABLE, briefly
from harness.hotload.publishing import SNAPSHOT
from harness.hotload.weights import Weights, told_apart

_ATTEMPTS = 5


class EngineDriver(Driver):
    """For the server's whole weights, or with `adapters` for its LoRA adapters."""

    name = "hotload"

    def __init__(self, target: Target, vendor: type[Engine], *, adapters: bool) -> None:
        super().__init__(target)
        assert target.hotload
        self.settings = target.hotload
        self.adapters = adapters
        self._vendor = vendor
        self._idle = self.connect(adapters)  # makes no call

    def connect(self, adapters: bool, attempts: int = _ATTEMPTS) -> Engine:
        if (kind := self._vendor.for_adapters if adapters else self._vendor) is None:
            raise UsageError(
                f"{self.target.file}: hotload.adapters: {self._vendor.title} takes none. Remove it."
            )
        # The section's default is another vendor's token, which this server must never see.
        named = self.settings.token_env if "token_env" in self.settings.model_fields_set else [kind.token_env]
        return kind(self.target, self.target.secret(*named), attempts)

    @property
    def folder(self) -> Path:
        if self.settings.folder is None:
            remedy = "Set hotload.folder.path to one that the server can read."
            raise Skip(Missing.NOT_CONFIGURED, "No folder for snapshots is named", remedy)
        return self.settings.folder.path.absolute()

    @cached_property
    def weights(self) -> tuple[Weights, Weights]:
        return told_apart(*self._named_weights())

    def lacks(self) -> dict[str, str]:
        """The needs that no server of this kind meets, and why."""
        title = self._idle.title
        lacking: dict[str, str] = dict.fromkeys(
            (Need.HOTLOAD_CREATE, Need.HOTLOAD_CONTROL_PLANE),
            f"{title} has no control plane: no deployments, bucket, deltas or history of hot-loads",
        )
        if not self._idle.loads_new_snapshots:
            lacking[Need.HOTLOAD_NEW_SNAPSHOTS] = f"{title} loads these only as it starts"
        return lacking

    def scopes(self) -> set[str]:
        return {self._idle.scope}

    def probe(self, cases: Sequence[CaseSpec]) -> Findings:
        checkpoints = probed(Need.HOTLOAD_CHECKPOINTS, self._probe_weights)
        server = probed(Need.HOTLOAD, self._probe_server)
        folder = probed(Need.HOTLOAD_STORAGE, self._probe_folder)
        consent = probed(Need.HOTLOAD_DEPLOYMENT, lambda: self._probe_consent(server))
        remedy = "Only a hosted service can run this case."
        found = {Need.HOTLOAD_NEW_SNAPSHOTS.value: present(Need.HOTLOAD_NEW_SNAPSHOTS, self._idle.title)}
        found |= {need: absent(need, why, remedy, Missing.UNSUPPORTED) for need, why in self.lacks().items()}
        return Findings(
            [server, folder, checkpoints, consent, *found.values()],
            identity={"hotload": self._idle.scope},
            versions={"hotload": server.version} if server.version else {},
        )

    def remove(self, entry: LedgerEntry) -> None:
        folder = self.folder if self.settings.folder else Path(entry.ref["folder"])
        with closing(self.connect(entry.ref["adapters"])) as engine:
            if entry.kind == SWAPPED:
                put_back(engine, entry, folder)
                return
            for path in [*folder.glob(entry.name), *folder.glob(f"{entry.name}.*")]:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
            engine.forget_removed()

    def remove_all(self, entries: Sequence[LedgerEntry]) -> Iterator[tuple[LedgerEntry, str | None]]:
        """The server lets go of a snapshot before that is deleted."""
        return super().remove_all(sorted(entries, key=lambda entry: entry.kind != SWAPPED))

    def find(self) -> Iterator[Found]:
        if self.settings.folder is None:
            return
        scope, where = self._idle.scope, {"folder": str(self.folder), "adapters": self.adapters}
        notes = notes_on(scope, self.folder)
        files = {
            path.name.partition(".")[0] for path in self.folder.iterdir() if not path.name.endswith(NOTE)
        }
        entries = [LedgerEntry("hotload", scope, SWAPPED, name, note) for name, note in notes.items()]
        entries += [LedgerEntry("hotload", scope, SNAPSHOT, name, where) for name in sorted(files)]
        yield from (Found(entry, owner) for entry in entries if (owner := owner_of(entry.name)))

    def preview(self, case: CaseSpec, run: Run, *, server: bool) -> str:
        if self.lacks().keys() & set(case.needs):
            return ""
        swapped = "adapters" if self.adapters else "weights"
        writes = f"# writes {self.folder}/mlc-{run.id}-*\n" if self.settings.folder else ""
        return f"# swaps the {swapped} of {self._idle.scope}, and puts them back\n{writes}"

    def _named_weights(self) -> list[Weights]:
        key = "adapters" if self.adapters else "checkpoints"
        if (pair := getattr(self.settings, key)) is None:
            raise Skip(
                Missing.NOT_CONFIGURED, "No weights are named", "Make some with `mlconform snapshots`."
            )
        for name, named in pair:
            self._idle.inspect(named.path)
            if named.answer is None:
                remedy = f"Set hotload.{key}.{name}.answer to its greedy answer to hotload.prompt."
                raise Skip(Missing.NOT_CONFIGURED, f"The answer of {named.path} is not known", remedy)
        return [Weights(name.upper(), named.path, named.answer) for name, named in pair]

    def _probe_weights(self) -> str:
        return "; ".join(f"{one.label}: {one.path}" for one in self._named_weights())

    def _probe_server(self) -> Capability:
        with closing(self.connect(self.adapters, attempts=1)) as engine:
            version = f"{engine.title} {briefly(engine.version)}"
        return present(Need.HOTLOAD, f"{engine.scope} allows swaps", version)

    def _probe_folder(self) -> str:
        if not (self.folder.is_dir() and os.access(self.folder, os.W_OK)):
            remedy = "Name one in hotload.folder.path."
            raise Skip(Missing.ABSENT, f"{self.folder} is not a folder that can be written", remedy)
        return f"Snapshots go in {self.folder}"

    def _probe_consent(self, server: Capability) -> str | Capability:
        if not (self.settings.deployment and self.settings.deployment.disposable):
            raise Skip(Missing.UNSAFE, f"{self._idle.scope} is not called disposable", CALL_IT_DISPOSABLE)
        return f"{self._idle.scope} is disposable" if server.state is State.PRESENT else server

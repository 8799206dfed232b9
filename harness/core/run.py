"""A run, and one case within it: who owns what, and where the evidence goes."""

import re
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.core.capabilities import Capability, State
from harness.core.cases.catalog import CaseSpec
from harness.core.cases.outline import steps_of
from harness.core.errors import Failure, Inconclusive
from harness.core.ownership.clock import HOSTED
from harness.core.ownership.ledger import Ledger, LedgerEntry
from harness.core.ownership.names import Owner, owned_name, random_tag
from harness.core.ownership.spending import enforce_cap, require_cap
from harness.core.results import CaseResult
from harness.core.secrets import redact
from harness.core.support.files import noting_unwritten, write_atomically
from harness.core.support.stalls import StallMeter
from harness.core.target import Target
from harness.core.timeline import Timeline
from harness.core.user_values import masked_json

PASS_FILE_SIZE = 16 * 2**10
PASS_EVIDENCE_SIZE = 3 * PASS_FILE_SIZE


def _shortened(text: str, most: int) -> str:
    if len(text) <= most:
        return text
    return f"{text[: most // 2]}\n[… {len(text) - most:,} characters left out …]\n{text[-most // 2 :]}"


@dataclass
class Run:
    id: str
    target: Target
    ledger: Ledger
    out: Path
    capabilities: dict[str, Capability] = field(default_factory=dict)
    # What the probes learned that cases need again, by driver; plain JSON, since workers share it.
    facts: dict[str, dict[str, Any]] = field(default_factory=dict)
    # The variants that run now, by case id, and the results that `--failed-in` or `--retry` goes on from.
    variants: dict[str, list[str]] = field(default_factory=dict)
    earlier: list[CaseResult] = field(default_factory=list)
    # For a preview: what the probes found to stop one case alone, by case id.
    blockers: dict[str, Capability] = field(default_factory=dict)

    def owner(self) -> Owner:
        """The mark for something created now."""
        return Owner(self.id, HOSTED.now() + self.target.deadline("expiry").seconds)


class CaseRun:
    """One execution of one case. A case gets it as the fixture `case_run`, and so does a fixture's builder.

    `variant` is the item of `for_each`, or the driver's variant, that it runs for. `id` is the result's id, as in
    `C52[runpod]`. `target` is the target. Append a sentence to `warnings` to have the report show it, and enter
    local clean-up, such as a thread or a process, in the ExitStack `stack`.
    """

    def __init__(self, run: Run, spec: CaseSpec, variant: str | None = None, repeat: int = 1) -> None:
        self.run = run
        self.target = run.target
        self.spec = spec
        self.variant = variant
        self.repeat = repeat
        self.id = f"{spec.id}[{variant}]" if variant else spec.id
        self.tag = random_tag(4)
        self.timeline = Timeline(
            self.attach, self._check_spending, lambda name: name in (step.text for step in steps_of(spec))
        )
        self.evidence: list[str] = []
        self.evidence_room: int | None = None  # in characters; set once the case has passed
        self.unwritten: list[str] = []
        # Local clean-up (threads, subprocesses, locks), run after the case's ledger entries are removed.
        self.stack = ExitStack()
        self.stalls = StallMeter()
        self.stack.callback(self.stalls.stop)
        # Called before teardown when the case did not pass, to attach what explains it.
        self.on_failure: list[Callable[[], None]] = []
        # Called instead when it passed. What these attach is cut to a small size.
        self.on_pass: list[Callable[[], None]] = []
        # What it uses, by the names in the target's `stand_ins`. A driver adds to it, or takes from it.
        self.parts = {*spec.sections, *spec.needs, *filter(self.has, spec.prefers)}
        # Asked about a failure. One that answers has a cause that is not the platform's fault.
        self.doubts: list[Callable[[], Inconclusive | None]] = []
        # Asked first, about a failure or an error. One that answers has found what lies behind it.
        self.causes: list[Callable[[], Inconclusive | None]] = []
        # Given a failure that stands, it may put the cause in front.
        self.with_cause: Callable[[Failure], Failure] = lambda failure: failure
        self.warnings: list[str] = []
        self._bills = False

    def has(self, need: str) -> bool:
        """Whether a capability that the case `needs` or `prefers` was found present."""
        found = self.capability(need)
        return found is not None and found.state is State.PRESENT

    def capability(self, need: str) -> Capability | None:
        """A probe's whole finding, with its evidence and version. None if nothing probed for it."""
        known = self.run.capabilities
        return known.get(f"{need}[{self.variant}]") or known.get(need)

    def name(self, part: str) -> str:
        """A name for something that has no labels: 28 characters with the run's id and an expiry, then `part`.

        `sweep` finds it by that alone. Keep the name, since a second call may give another.
        """
        return owned_name(self.run.owner(), f"{self.tag}-{part}")

    def own(
        self,
        driver: str,
        scope: str,
        kind: str,
        name: str,
        ref: dict[str, Any] | None = None,
        *,
        usd_per_hour: float = 0,
        gpus: float = 0,
    ) -> LedgerEntry:
        """Write something to the ledger before the call that creates it, so that teardown and `sweep` remove it.

        The driver named `driver` gets the entry back in `remove`. `scope` is one of its `scopes`, and `ref` is plain
        data that it needs then, never a credential. Give the rate of what bills: the case then skips unless the
        target has a spending cap, and stops at that cap.
        """
        if usd_per_hour or gpus:
            require_cap(self.target.spending, kind, usd_per_hour, gpus)
            self._bills = True
            self._check_spending()
        return self.run.ledger.add(
            LedgerEntry(driver, scope, kind, name, ref or {}, self.tag, usd_per_hour, gpus)
        )

    def attach(self, name: str, text: str) -> None:
        """Keep this text as the file `evidence/<id>/<name>` beside the report, with secrets masked."""
        folder = self.id + (f".{self.repeat}" if self.repeat > 1 else "")
        relative = "/".join(["evidence", *(re.sub(r"[^\w.\[\]-]", "_", part) for part in (folder, name))])
        text = masked_json(text, indent=2) if name.endswith(".json") else redact(text)
        if self.evidence_room is not None:
            if self.evidence_room <= 0:
                return
            text = _shortened(text, PASS_FILE_SIZE)
            self.evidence_room -= len(text)
        with noting_unwritten(self.unwritten, self.run.out):
            write_atomically(self.run.out / relative, text)
            if relative not in self.evidence:
                self.evidence.append(relative)

    def _check_spending(self) -> None:
        if self._bills:
            enforce_cap(self.target.spending, self.run.ledger)

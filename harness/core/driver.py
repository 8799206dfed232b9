"""What the harness asks of a driver outside of cases: probes, removal, and finding what was left."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from harness.core.capabilities import Capability
from harness.core.cases.catalog import CaseSpec
from harness.core.ownership.clock import HOSTED
from harness.core.ownership.ledger import LedgerEntry
from harness.core.ownership.names import Owner
from harness.core.ownership.spending import Cost
from harness.core.run import Run
from harness.core.target import Target
from harness.core.target.fields import Section


@dataclass
class Findings:
    """What a driver's `probe` found. It is plain data, since the parent process hands it to its workers.

    `capabilities` answers each need. `identity` and `versions` say in the report what was under test, by keys that
    no other driver uses. `blockers` stop single cases, by case id. `facts`, under the driver's name, is JSON that
    cases read as `case_run.run.facts`. `capacity` is how many cases the platform can take at once, and `lists` has
    what `for_each` may name.
    """

    capabilities: list[Capability] = field(default_factory=list)
    identity: dict[str, str] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    blockers: dict[str, Capability] = field(default_factory=dict)
    facts: dict[str, dict[str, Any]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    capacity: int | None = None
    lists: dict[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Found:
    """Something of a run's that was recognised by its labels or its name alone."""

    entry: LedgerEntry
    owner: Owner
    alive: bool | None = None  # what the platform itself shows of the run, such as a Lease


class Driver(ABC):
    """What answers for one section of the target. Building it must be cheap, and make no call.

    An area of your own subclasses it, and registers the class in the group `mlconform.areas`. `name` is the
    section, and a capability too. `keys` is a `Section` with that section as its one key. `capabilities` lists any
    others that it probes for, each of which begins with the name and `_`. It has the target as `self.target`.
    """

    name: ClassVar[str]
    keys: ClassVar[type[Section]]
    capabilities: ClassVar[Sequence[str]] = ()

    def __init__(self, target: Target) -> None:
        self.target = target

    @abstractmethod
    def scopes(self) -> set[str]:
        """The servers and buckets that this target reaches. An entry in any other scope is not touched."""

    @abstractmethod
    def probe(self, cases: Sequence[CaseSpec]) -> Findings:
        """Answer every need of this section that `cases` have, and only read.

        An exception makes those cases an `error`. Raise `UsageError` for a bad file that the target names, which stops
        the run before anything is made.
        """

    @abstractmethod
    def remove(self, entry: LedgerEntry) -> None:
        """Delete what the entry stands for, and return once a read confirms that it is gone, or raise.

        It may never have been created, and another process may have made it.
        """

    @abstractmethod
    def find(self) -> Iterable[Found]:
        """For `sweep`: all that any run of the harness made here, in the order in which to remove it.

        A listing that fails must raise. What was yielded before that still counts.
        """

    def remove_all(self, entries: Sequence[LedgerEntry]) -> Iterator[tuple[LedgerEntry, str | None]]:
        """Remove these in the order given, going on past errors. Yields each with why it is left, or None.

        Where only a part is left, such as a job's pod, that comes in the entry's place, under its key.
        """
        for entry in entries:
            try:
                self.remove(entry)
            except Exception as error:
                yield entry, str(error) or repr(error)
            else:
                yield entry, None

    def now(self) -> float:
        """The time against which to read the expiry of what `find` has just given."""
        return HOSTED.now()

    def handed_over(self, entry: LedgerEntry) -> bool:
        """Whether something that the harness did not make now needs it, so that `remove` lets it stay."""
        return False

    def variants(self) -> list[str]:
        """Names under each of which this section's cases run once, such as the providers."""
        return []

    def variants_of(self, case: CaseSpec) -> list[str]:
        """Those under which this case runs. An empty name gives the result the case's own id."""
        return self.variants()

    def estimate(self, case: CaseSpec, variant: str | None) -> Cost:
        """What a case is likely to cost, which a run prints before it starts."""
        return Cost()

    def preview(self, case: CaseSpec, run: Run, *, server: bool) -> str:
        """The text that `mlconform preview` prints for a case. It must create nothing, also with `server`."""
        return "".join(f"# creates: {kind}\n" for kind in case.creates)

    def begin(self, run: Run) -> None:  # noqa: B027 - optional
        """Called in the parent process, before the first case that will use this driver."""

    def end(self) -> None:  # noqa: B027 - optional
        """Called in every process, after the last case, to stop threads and close connections."""

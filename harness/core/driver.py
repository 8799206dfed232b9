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
    """The result of probing. It is plain data, since the parent process hands it to its workers."""

    capabilities: list[Capability] = field(default_factory=list)
    # What is under test, for the report: {"cluster": "https://..."}. Keys are unique across drivers.
    identity: dict[str, str] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    # What stops one case alone, such as a permission, by case id.
    blockers: dict[str, Capability] = field(default_factory=dict)
    facts: dict[str, dict[str, Any]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    capacity: int | None = None  # how many cases the target can take at once
    lists: dict[str, list[str]] = field(default_factory=dict)  # what `for_each` names, such as the nodes


@dataclass(frozen=True)
class Found:
    """A thing recognised by its labels or name alone."""

    entry: LedgerEntry
    owner: Owner
    alive: bool | None = None  # what the platform itself shows of the run, such as a Lease


class Driver(ABC):
    """One a target section. Building it is cheap and makes no call."""

    name: ClassVar[str]
    # For an area of another package: a model with its section as the one key, and its needs besides `name`.
    keys: ClassVar[type[Section]]
    capabilities: ClassVar[Sequence[str]] = ()  # each begins with the name and `_`

    def __init__(self, target: Target) -> None:
        self.target = target

    @abstractmethod
    def scopes(self) -> set[str]:
        """The servers and buckets that this target reaches. A thing in any other scope is not touched."""

    @abstractmethod
    def probe(self, cases: Sequence[CaseSpec]) -> Findings:
        """Read-only. Report on every need of this section that `cases` have, and never raise for a
        server's sake. A bad file that the target names is a UsageError here, before anything is made."""

    @abstractmethod
    def remove(self, entry: LedgerEntry) -> None:
        """Delete a thing and return once a read confirms that it is gone, or raise. It may never have
        been created, and another process may have made it."""

    @abstractmethod
    def find(self) -> Iterable[Found]:
        """Everything that any run of the harness made here, in the order in which to remove it.
        A listing that fails raises; what was yielded before that still counts."""

    def remove_all(self, entries: Sequence[LedgerEntry]) -> Iterator[tuple[LedgerEntry, str | None]]:
        """Remove things in the order given, going on past errors. Yields each with why it is left.

        Where only a part of a thing is left, such as a job's pod, that comes in its place, under its key.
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
        """What a case is likely to cost."""
        return Cost()

    def preview(self, case: CaseSpec, run: Run, *, server: bool) -> str:
        """What the case would submit. Nothing is created."""
        return "".join(f"# creates: {kind}\n" for kind in case.creates)

    def begin(self, run: Run) -> None:  # noqa: B027 - optional
        """In the parent process, before the first case that will use this driver."""

    def end(self) -> None:  # noqa: B027 - optional
        """In every process, after the last case: stop threads and close connections."""

"""The kinds of job and of service that a scenario can run on."""

from dataclasses import dataclass
from typing import Any

from harness.core import registry
from harness.core.support.documents import nearest


@dataclass(frozen=True)
class Family:
    """Kinds that can take one another's place. A result on the `default` keeps its case's plain id."""

    name: str
    default: str

    @property
    def key(self) -> str:
        """The one under the target's `cluster` that lists them."""
        return f"{self.name}_kinds"

    @property
    def group(self) -> str:
        """That of the entry points, each of which names a kind's class."""
        return f"mlconform.{self.key}"

    def names(self) -> list[str]:
        """The default comes first. Nothing is imported."""
        return sorted(registry.names(self.group), key=lambda name: name != self.default)

    def named(self, word: str) -> str:
        by_spelling = {name.casefold(): name for name in self.names()}
        if word.casefold() not in by_spelling:
            raise ValueError(f"is not a {self.name} kind. {nearest(word, self.names())}")
        return by_spelling[word.casefold()]

    def load(self, name: str) -> Any:
        """The kind's class, which `declares` what it needs and creates."""
        return registry.load(self.group, name)


def scheduler_named(word: str) -> str:
    names = registry.names(registry.SCHEDULERS)
    if word.casefold() not in names:
        raise ValueError(f"is not a scheduler. {nearest(word, names)}")
    return word.casefold()


# It is chosen for a case as a kind is, and changes no id.
SCHEDULER, DEFAULT_SCHEDULER = "scheduler", "kueue"
JOB = Family("job", "trainjob")
SERVING = Family("serving", "inferenceservice")
FAMILIES = {family.name: family for family in (JOB, SERVING)}

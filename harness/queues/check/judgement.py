"""What `check` concludes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from harness.queues import rules
from harness.queues.findings import Finding, Weight, unchecked
from harness.queues.setup import shares
from harness.queues.setup.model import QueueSetup


@dataclass(frozen=True)
class SetupJudgement:
    """`kueue` is the release that judged, or None if the rules did alone."""

    setup: QueueSetup
    found: Iterable[Finding]
    shares: list[shares.Share]
    kueue: str | None = None

    @property
    def findings(self) -> list[Finding]:
        """Each once, the gravest first, in the order of the files."""
        unique = {(one.spot, one.problem): one for one in self.found}.values()
        stopping = {one.spot for one in unique if one.weight == Weight.FAILURE and not _is_general(one)}

        def order(one: Finding) -> tuple[int, str, int]:
            return (
                list(Weight).index(one.weight),
                (one.spot and one.spot.item.file) or "",
                (one.spot and one.spot.line) or 0,
            )

        return sorted((one for one in unique if not (_is_general(one) and one.spot in stopping)), key=order)

    def as_json(self) -> dict[str, Any]:
        findings, inventory = self.findings, self.setup.inventory
        return {
            "format_version": 1,
            "kueue": self.kueue,
            "objects": sum(1 for _ in inventory) + len(inventory.others),
            "ignored": dict(sorted(inventory.ignored.items())),
            "findings": [one.as_json() for one in findings],
        } | shares.as_json(self.setup, self.shares)


def _is_general(finding: Finding) -> bool:
    """That a queue starves adds nothing where a job that it starves is named."""
    return any(isinstance(key, tuple) and key[0] == "starved" for key in finding.stops)


def findings_of(setup: QueueSetup, *chosen: rules.Rule) -> list[Finding]:
    return [one for rule in chosen for one in rule(setup)]


def _without_queues(setup: QueueSetup) -> Iterator[Finding]:
    why = "No ClusterQueue is among the files. Name the files or folders that hold your queues too."
    yield unchecked("Every rule", why)
    for demand in setup.demands:
        if (demand.queue_label or demand.local or demand.shape.opaque) and not demand.shape.is_template:
            yield unchecked(
                f"Whether {demand.title} is admitted",
                "Its queue is not known.",
                demand.shape.item.at(),
                blocking=True,
            )


def by_the_rules(setup: QueueSetup, assumed: list[Finding]) -> SetupJudgement:
    if not setup.queues:
        return SetupJudgement(setup, [*assumed, *_without_queues(setup)], [])
    found = assumed + findings_of(setup, *rules.FILES, *rules.AUDIT, *rules.FORECAST)
    return SetupJudgement(setup, found, [shares.share_of(setup, queue) for queue in setup.queues.values()])

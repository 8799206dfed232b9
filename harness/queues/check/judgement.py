"""What `check` concludes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from harness.queues import rules
from harness.queues.findings import Finding, Level, unchecked
from harness.queues.model import shares
from harness.queues.model.setup import QueueSetup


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
        unique = {(one.ref, one.problem): one for one in self.found}.values()
        stopping = {one.ref for one in unique if one.level == Level.FAILURE and not _is_general(one)}

        def order(one: Finding) -> tuple[int, str, int]:
            place = (one.ref.obj.file or "", one.ref.line or 0) if one.ref else ("", 0)
            return list(Level).index(one.level), *place

        return sorted((one for one in unique if not (_is_general(one) and one.ref in stopping)), key=order)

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
    for workload in setup.workloads:
        if (workload.queue_label or workload.local or workload.job.opaque) and not workload.job.is_template:
            what = f"Whether {workload.title} is admitted"
            yield unchecked(what, "Its queue is not known.", workload.job.obj.at(), blocking=True)


def by_the_rules(setup: QueueSetup, assumed: list[Finding]) -> SetupJudgement:
    if not setup.queues:
        return SetupJudgement(setup, [*assumed, *_without_queues(setup)], [])
    found = assumed + findings_of(setup, *rules.FILES, *rules.AUDIT, *rules.FORECAST)
    return SetupJudgement(setup, found, [shares.share_of(setup, queue) for queue in setup.queues.values()])

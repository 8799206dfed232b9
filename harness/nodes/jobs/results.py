"""A node is judged beside its peers, so the first case to ask measures them all, and leaves each its result."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import BaseModel

from harness.core.errors import Failure, Inconclusive
from harness.core.hardware import NodeFinding, finding_of
from harness.core.ownership.token_pool import holding
from harness.core.run import Run
from harness.core.waiting import waiting_for
from harness.kube.pods.cluster import Cluster
from harness.nodes.jobs.gang import Outcome
from harness.nodes.jobs.launcher import Launcher


class NodeResult(BaseModel):
    untested: str = ""
    broken: str = ""
    skipped: tuple[str, str] | None = None  # what is missing, and the remedy
    runs: list[dict[str, Any]] = []  # what the payload said, each time
    health: list[dict[str, Any]] = []  # what the vendor's tool said, even if the job then failed
    notes: dict[str, Any] = {}  # what the measurement concluded
    finding: NodeFinding = NodeFinding()
    log: str = ""

    @property
    def listed(self) -> list[dict[str, Any]]:
        """The devices, as the vendor's tool first listed them."""
        return next((sample["devices"] for sample in self.health if sample["devices"]), [])

    def add(self, outcome: Outcome) -> None:
        self.untested, self.broken = outcome.untested, outcome.broken
        self.runs += [outcome.measured] if outcome.measured else []
        self.health += outcome.health
        self.log += outcome.log


Measure = Callable[[Launcher, list[str]], Mapping[str, NodeResult]]


def earlier_findings(run: Run, case_id: str) -> dict[str, NodeFinding]:
    """By node, from the run that `--failed-in` or `--retry` goes on from."""
    return {
        result.id.removeprefix(f"{case_id}[").removesuffix("]"): finding
        for result in run.earlier
        if result.case_id == case_id and (finding := finding_of(result))
    }


def result_of(cluster: Cluster, measure: Measure, shared_with: Sequence[str] = ()) -> NodeResult:
    """This case's node's result. Each is handed out once, so a case that is tried again is measured again."""
    case, run = cluster.case, cluster.run
    assert case.variant
    folder = run.ledger.folder

    def file_of(case_id: str, node: str) -> Path:
        return folder / f"{case_id}.{case.repeat}.{hashlib.sha256(node.encode()).hexdigest()[:16]}.node"

    mine = file_of(case.spec.id, case.variant)
    # One measurement at a time keeps the whole run within `at_once`.
    with waiting_for("the nodes to be measured"), FileLock(folder / "nodes.lock"):
        if not mine.exists():
            owed = {case_id: run.variants.get(case_id, []) for case_id in shared_with}
            owed[case.spec.id] = run.variants.get(case.spec.id) or [case.variant]
            nodes = sorted({node for names in owed.values() for node in names})
            try:
                with holding(folder, "accelerators", cluster.facts.accelerators, cluster.facts.accelerators):
                    results = measure(Launcher(cluster), nodes)
            except (Failure, Inconclusive) as trouble:  # a policy or the API server, and so no node's fault
                results = dict.fromkeys(nodes, NodeResult(untested=str(trouble)))
            for case_id, names in owed.items():
                for node in names:
                    file_of(case_id, node).write_text(results[node].model_dump_json(), encoding="utf-8")
        result = NodeResult.model_validate_json(mine.read_bytes())
        mine.unlink()
    return result

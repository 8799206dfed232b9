"""C72: the results and the speed of a sustained load, which C73 shares."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from statistics import fmean
from typing import Any

from harness.core import Failure, not_checked
from harness.nodes.checks.figures import NodeCheck, device_job, judge_figures, kind_of, tolerance_of, visit
from harness.nodes.checks.health import agree_on_links
from harness.nodes.judgement.outliers import FEWEST_PEERS, Measurement
from harness.nodes.keys import NodeKeys
from harness.nodes.visits.results import NodeResult, earlier_findings
from harness.nodes.visits.tour import NodeTour


def _kept_percent(rates: list[float]) -> float:
    third = len(rates) // 3
    return 100 * fmean(rates[-third:]) / fmean(rates[:third])


def measure_burn(tour: NodeTour, nodes: list[str]) -> dict[str, NodeResult]:
    keys = tour.settings.of(NodeKeys)
    assert keys.nodes
    seconds, tolerance = keys.nodes.load.burn, tolerance_of(tour.case.target)
    job = device_job(tour, "burn", seconds, 1.5 * seconds)

    def read(facts: Mapping[str, Any]) -> Measurement:
        # Another driver or build may sum in another order, and so give another digest.
        kind = f"{kind_of(facts, job)}, torch {facts['torch']}, driver {facts['driver']}"
        return Measurement(
            kind, {"speed_kept_percent": [_kept_percent(one["rates"]) for one in facts["devices"]]}
        )

    results = visit(tour, nodes, job)
    floor = (100 * (1 - tolerance), f"its own first third less {tolerance:.0%} (cluster.nodes.tolerance)")
    if tour.case.spec.id == "C72" or "C72" in tour.case.run.variants:
        judge_figures(tour, results, job, "C72", read, {"speed_kept_percent": floor})
        _agree_on_digests(tour, results)
    agree_on_links(tour, results)
    return results


def _agree_on_digests(tour: NodeTour, results: Mapping[str, NodeResult]) -> None:
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for result in results.values():
        votes[result.finding.kind].update(
            one["digest"] for facts in result.runs[:1] for one in facts["devices"]
        )
    earlier = {one.kind: one.agreed_digest for one in earlier_findings(tour.case.run, "C72").values()}
    for result in results.values():
        cast = votes[result.finding.kind]
        digest, count = next(iter(cast.most_common(1)), (None, 0))
        majority = digest if cast.total() >= FEWEST_PEERS and 2 * count > cast.total() else None
        result.finding.agreed_digest = earlier.get(result.finding.kind) or majority
        result.notes["digests"] = len(cast)


class BurnCheck(NodeCheck):
    def _each_device(self) -> list[tuple[int, dict[str, Any]]]:
        """Of every run: a wrong result is not excused by a right one."""
        return [found for facts in self.result.runs for found in enumerate(facts["devices"])]

    def expect_steady_results(self) -> None:
        for index, device in self._each_device():
            if not device["exact"]:
                message = f"Device {index} of {self.node} got a product of small integers wrong"
                raise Failure(message, expected="the exact product", observed="another")
            if count := device["differing"]:
                message = f"Device {index} of {self.node} gave {count} products that differ from its first"
                raise Failure(message, expected=0, observed=count)

    def expect_agreed_digest(self) -> str:
        agreed, digests = self.finding.agreed_digest, [one["digest"] for _, one in self._each_device()]
        if agreed is None and self.result.notes["digests"] > 1:
            self.advise("retest")
            message = f"Devices of the kind of {self.node} disagree, and no majority says which is right"
            raise Failure(message, expected="one digest", observed=f"{self.result.notes['digests']} digests")
        if agreed is None:
            not_checked(
                "Its digest against others", f"That takes {FEWEST_PEERS} devices of one model and driver"
            )
        for index, device in self._each_device():
            if agreed and device["digest"] != agreed:
                message = f"Device {index} of {self.node} computes another product than most of its kind"
                raise Failure(message, expected=agreed, observed=device["digest"])
        return str(digests[0][:16])

"""C72: the results and the speed of a sustained load, which C73 shares."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from statistics import fmean
from typing import Any

from harness.core import Failure, not_checked
from harness.nodes.checks.figures import NodeCheck, device_job, judge_figures, kind_of, measure_each
from harness.nodes.checks.health import agree_on_links
from harness.nodes.jobs.launcher import Launcher
from harness.nodes.jobs.results import NodeResult, earlier_findings
from harness.nodes.judgement.outliers import FEWEST_PEERS, Measurement


def _kept_percent(rates: list[float]) -> float:
    third = len(rates) // 3
    return 100 * fmean(rates[-third:]) / fmean(rates[:third])


def measure_burn(launcher: Launcher, nodes: list[str]) -> dict[str, NodeResult]:
    job, tolerance = device_job(launcher, "burn"), launcher.whole_nodes.tolerance

    def read(measured: Mapping[str, Any]) -> Measurement:
        # Another driver or build may sum in another order, and so give another digest.
        kind = f"{kind_of(measured, job)}, torch {measured['torch']}, driver {measured['driver']}"
        kept = [_kept_percent(one["rates"]) for one in measured["devices"]]
        return Measurement(kind, {"speed_kept_percent": kept})

    results = measure_each(launcher, nodes, job)
    floor = (100 * (1 - tolerance), f"its own first third less {tolerance:.0%} (cluster.nodes.tolerance)")
    if launcher.case.spec.id == "C72" or "C72" in launcher.case.run.variants:
        judge_figures(launcher, results, job, "C72", read, {"speed_kept_percent": floor})
        _agree_on_digests(launcher, results)
    agree_on_links(launcher, results)
    return results


def _agree_on_digests(launcher: Launcher, results: Mapping[str, NodeResult]) -> None:
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for result in results.values():
        votes[result.finding.kind].update(one["digest"] for run in result.runs[:1] for one in run["devices"])
    earlier = {one.kind: one.agreed_digest for one in earlier_findings(launcher.case.run, "C72").values()}
    for result in results.values():
        cast = votes[result.finding.kind]
        digest, count = next(iter(cast.most_common(1)), (None, 0))
        majority = digest if cast.total() >= FEWEST_PEERS and 2 * count > cast.total() else None
        result.finding.agreed_digest = earlier.get(result.finding.kind) or majority
        result.notes["digests"] = len(cast)


class BurnCheck(NodeCheck):
    """The node under sustained load. Its figure is `speed_kept_percent`."""

    def _each_device(self) -> list[tuple[int, dict[str, Any]]]:
        """Of every run: a wrong result is not excused by a right one."""
        return [found for measured in self.result.runs for found in enumerate(measured["devices"])]

    def expect_steady_results(self) -> None:
        """Fail if a device got an exact product wrong, or did not give the same product every time."""
        for index, device in self._each_device():
            if not device["exact"]:
                message = f"Device {index} of {self.node} got a product of small integers wrong"
                raise Failure(message, expected="the exact product", observed="another")
            if count := device["differing"]:
                message = f"Device {index} of {self.node} gave {count} products that differ from its first"
                raise Failure(message, expected=0, observed=count)

    def expect_agreed_digest(self) -> str:
        """Fail if a device's product is not that of most devices of its kind. Gives the start of its digest."""
        agreed = self.finding.agreed_digest
        if agreed is None and self.result.notes["digests"] > 1:
            self._advise("retest")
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
        return str(self._devices()[0]["digest"][:16])

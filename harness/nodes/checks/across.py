"""C75: all-reduces across nodes, in rounds of pairs and then all together."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Mapping, Sequence

from harness.core import Failure, not_checked, note
from harness.core.hardware import NodeFigure, PairFigure
from harness.core.support.nested import dig
from harness.core.support.units import number
from harness.nodes.checks.figures import NodeCheck, admit_peers_alone, device_job, limit_on
from harness.nodes.checks.inside import wrong_sums
from harness.nodes.jobs.gang import Outcome
from harness.nodes.jobs.launcher import Launcher
from harness.nodes.jobs.pods import NodeJob
from harness.nodes.jobs.results import NodeResult, earlier_findings
from harness.nodes.judgement.outliers import FEWEST_PEERS
from harness.nodes.judgement.rounds import Pair, pair_of
from harness.nodes.judgement.search import PairSearch, PairTrial
from harness.nodes.judgement.transport import NVLINK, TCP, fabrics_in, is_fabric, transport_in
from harness.nodes.node_state import machine_type

FIGURE = "busbw_gb_s"
# On two nodes a tree overstates the network.
_NCCL = {"NCCL_DEBUG": "INFO", "NCCL_DEBUG_SUBSYS": "INIT,NET", "NCCL_ALGO": "Ring"}
_LOG_TAIL = 20_000


def across_job(launcher: Launcher) -> NodeJob:
    fabric = launcher.keys.order and launcher.keys.order.fabric
    # Two nodes of one rack would go by NVLink, and leave the ordered fabric untried.
    env = _NCCL | ({"NCCL_MNNVL_ENABLE": "0"} if fabric and NVLINK not in fabrics_in(fabric) else {})
    return device_job(launcher, "reduce", network=launcher.whole_nodes.network, env=env)


def _trial(gang: Mapping[str, Outcome]) -> PairTrial:
    if lost := {node: outcome.untested for node, outcome in gang.items() if outcome.untested}:
        return PairTrial(lost=lost)
    measured = [outcome.measured for outcome in gang.values() if outcome.measured]
    if len(measured) < len(gang):
        broken = [f"on {node} {outcome.broken}" for node, outcome in gang.items() if outcome.broken]
        return PairTrial(trouble="; ".join(broken[:2]) or "it gave no result")
    bandwidth, wrong = measured[0]["devices"][0][FIGURE], sum(map(wrong_sums, measured))
    return PairTrial(bandwidth, f"{wrong} sums were wrong" if wrong else "", corrupt=bool(wrong))


def _said(trials: Sequence[PairTrial]) -> str:
    return ", then ".join(trial.trouble or f"{number(trial.bandwidth or 0)} GB/s" for trial in trials)


class _KindSurvey:
    """Of the nodes of one machine type. `wanted` get results; the others only lend themselves as partners."""

    def __init__(self, launcher: Launcher, kind: str, wanted: list[str], others: list[str]) -> None:
        self._launcher, self._wanted, self._job = launcher, wanted, across_job(launcher)
        self._kind = f"{kind or 'Nodes'}, at size {self._job.settings['bytes']}"
        earlier = earlier_findings(launcher.case.run, "C75")
        alike = [one for one in earlier.values() if one.kind == self._kind and one.figures]
        usual = next(filter(None, (one.figures[FIGURE].median for one in alike)), None)
        self._links = [
            pair_of(node, other) for node in wanted if node in earlier for other in earlier[node].bad_links
        ]
        self._limit = limit_on(launcher.case.target, "C75", "", FIGURE)
        partners = others[: max(FEWEST_PEERS, len(wanted))]
        # Neighbours are paired first, so each suspect of a rerun sits beside a node that has passed.
        seats = [node for both in zip(wanted, partners, strict=False) for node in both]
        nodes = list(dict.fromkeys([*seats, *wanted, *partners]))
        self._search = PairSearch(
            nodes, launcher.whole_nodes.tolerance, self._limit and self._limit[0], usual
        )
        self.results = {node: NodeResult() for node in nodes}

    def run(self) -> dict[str, NodeResult]:
        self._search.run(self._round, all_links=self._launcher.whole_nodes.every_link, also=self._links)
        for node in self._wanted:
            self._conclude(node, self.results[node])
        self._all_together()
        return {node: self.results[node] for node in self._wanted}

    def _run(self, groups: Sequence[Sequence[str]]) -> list[PairTrial]:
        gangs = self._launcher.run(groups, self._job)
        for node, outcome in (member for gang in gangs for member in gang.items()):
            result, on_cpu = self.results[node], self._launcher.settings.accelerator.counted_only
            result.log = (result.log + outcome.log)[-_LOG_TAIL:]
            transport = f"{TCP} (gloo)" if on_cpu and outcome.log else transport_in(outcome.log)
            if transport and not result.notes.get("transport", "").startswith(TCP):
                result.notes["transport"] = transport
            result.runs = [outcome.measured] if outcome.measured else result.runs
        return list(map(_trial, gangs))

    def _round(self, pairs: list[Pair]) -> dict[Pair, PairTrial]:
        note(f"round {self._search.rounds}: {len(pairs)} pairs")
        return dict(zip(pairs, self._run(pairs), strict=True))

    def _conclude(self, node: str, result: NodeResult) -> None:
        search, finding = self._search, result.finding
        partners = search.partners[node]
        finding.kind, finding.rounds, finding.bad_links = self._kind, search.rounds, search.bad_links(node)
        finding.pairs = [
            PairFigure(partner=other, value=search.best(node, other), ok=search.passed(node, other))
            for other in partners
        ]
        result.notes["unpaired"] = len(search.nodes) - 1 - len(partners)
        if values := [pair.value for pair in finding.pairs if pair.value is not None]:
            basis = self._limit[1] if self._limit else "a sound pair's figure less cluster.nodes.tolerance"
            figure = NodeFigure(value=max(values), floor=search.floor, basis=basis, median=search.usual)
            figure.by_peers_alone = search.floor is not None and not self._limit
            figure.outlier, finding.figures = figure.too_low, {FIGURE: figure}
        failed = [other for other in partners if not search.passed(node, other)]
        told = {other: f"with {other}: {_said(search.trials[pair_of(node, other)])}" for other in failed}
        if search.is_bad(node):
            result.notes["bad_node"] = "; ".join(list(told.values())[:4])
        elif node in search.lost or not partners:
            result.untested = search.lost.get(node, "no other node could be its partner")
        elif finding.bad_links:
            finding.advice = "check the link"
            result.notes["bad_links"] = "; ".join(told[other] for other in finding.bad_links[:4])
        elif not search.is_sound(node):
            finding.advice = "retest"
            result.notes["unsettled"] = "; ".join(list(told.values())[:4])

    def _all_together(self) -> None:
        """The nodes that no pair has blamed, in groups as large as the target allows."""
        search = self._search
        sound = [
            n for n in search.nodes if search.is_sound(n) and not search.bad_links(n) and n not in search.lost
        ]
        largest = sorted(sound, key=self._launcher.accelerators, reverse=True)
        size = bisect(
            range(1, len(sound) + 1), False, key=lambda count: not self._launcher.fits(largest[:count])
        )
        # The last group overlaps the one before, so that it is as large.
        starts = [min(start, len(sound) - size) for start in range(0, len(sound), size)] if size > 2 else []
        groups = [sound[start : start + size] for start in starts]
        groups = [group for group in groups if not set(group).isdisjoint(self._wanted)]
        for result in self.results.values():
            result.notes["only_a_pair"] = len(search.nodes) == 2
        for group, trial in zip(groups, self._run(groups), strict=True):
            for node in group:
                result = self.results[node]
                result.untested = result.untested or trial.lost.get(node, "")
                if not (trial.lost or dig(result.notes, "together", "trouble")):
                    together = {"nodes": len(group), "trouble": trial.trouble, "bandwidth": trial.bandwidth}
                    result.notes["together"] = together


def measure_across(launcher: Launcher, nodes: list[str]) -> dict[str, NodeResult]:
    kinds: dict[str, list[str]] = defaultdict(list)
    for node in nodes:
        kinds[machine_type(launcher.nodes.get(node))].append(node)
    results: dict[str, NodeResult] = {}
    for kind, wanted in kinds.items():
        alike = {node for node, obj in launcher.nodes.items() if machine_type(obj) == kind}
        others = sorted(filter(launcher.is_open, alike - set(wanted)))
        if len(two := sorted({*alike, *wanted}, key=launcher.accelerators)[-2:]) < 2:
            skipped = ("No other node is of its machine type", "Widen cluster.nodes.selector.")
        elif not launcher.fits(two):
            skipped = (
                "Two nodes may not be held at once",
                "Raise cluster.nodes.at_once or cluster.accelerator.max.",
            )
        else:
            results |= _KindSurvey(launcher, kind, wanted, others).run()
            continue
        results |= {node: NodeResult(skipped=skipped) for node in wanted}
    return results


class AcrossCheck(NodeCheck):
    """The node's all-reduces with other nodes: in pairs, and then all together."""

    @property
    def transport(self) -> str:
        """The network that NCCL's log names."""
        return str(self.result.notes.get("transport", "unknown"))

    @property
    def bandwidth(self) -> float:
        """The bus bandwidth of its best pair, in GB/s."""
        return self.value(FIGURE) if self.finding.figures else 0

    def _fail(self, message: str, seen: str) -> None:
        figure = self.finding.figures.get(FIGURE)
        floor = f" at {number(figure.floor)} GB/s or more ({figure.basis})" if figure and figure.floor else ""
        raise Failure(f"{message}: {seen}", expected=f"the right sum{floor}", observed=seen)

    def expect_fabric(self) -> None:
        """Fail if it used another network than `cluster.order.fabric`."""
        if not (fabric := self._order.fabric):
            return
        if (met := is_fabric(self.transport, fabric)) is None:
            not_checked(f"That it uses {fabric}", f"NCCL's log gives its network as {self.transport}")
        elif not met:
            self._advise("retest")
            did = "fell back to" if self.transport.startswith(TCP) else "used"
            message = f"{self.node} {did} {self.transport}. Check its {fabric} and cluster.nodes.network"
            raise Failure(message, expected=fabric, observed=self.transport)

    def expect_sound_node(self) -> None:
        """Fail if it did badly with partners that do well with others, or did well in no pair."""
        if seen := self.result.notes.get("bad_node"):
            self._fail(f"{self.node} fails with partners that do well with others", seen)
        if seen := self.result.notes.get("unsettled"):
            self._fail(f"{self.node} did well in no pair, and too few did to tell whose fault that is", seen)
        if (figure := self.finding.figures[FIGURE]).floor is None:
            reason = f"Set limits.C75.{FIGURE}.min, or test more nodes"
            not_checked(f"Whether {FIGURE} is high enough", reason)
        elif figure.by_peers_alone:
            admit_peers_alone("C75", FIGURE)

    def expect_sound_links(self) -> None:
        """Fail if it twice did badly with a partner, though both do well with others."""
        if seen := self.result.notes.get("bad_links"):
            ends = " and ".join(self.finding.bad_links[:4])
            self._fail(
                f"The link from {self.node} to {ends} is bad, since each end does well with others", seen
            )
        if self.result.notes["unpaired"]:
            not_checked("Its other links", "Only some pairs ran. Set cluster.nodes.every_link: true")

    def together(self) -> float | None:
        """The bus bandwidth of the largest group that it was in, or None for a pair. Fails if the group did."""
        if not (together := self.result.notes.get("together")):
            if not self.result.notes["only_a_pair"]:
                not_checked("More than two nodes together", "That takes three sound nodes, held at once")
            return None
        if trouble := together["trouble"]:
            self._advise("retest")
            message = f"Its pairs did well, but {together['nodes']} nodes together did not: {trouble}"
            hint = "cluster.nodes.every_link may name the link"
            raise Failure(f"{message}. {hint}", expected="the right sum", observed=trouble)
        return float(f"{together['bandwidth']:.4g}")

"""What the checks share: a node's result as a case meets it, and measuring figures twice before blaming."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from harness.core import Failure, Inconclusive, Missing, Skip, not_checked, record_data
from harness.core.hardware import DATA_KEY, Advice, NodeFinding
from harness.core.run import CaseRun
from harness.core.support.units import number
from harness.core.target import Target
from harness.nodes.jobs.launcher import Launcher
from harness.nodes.jobs.pods import NodeJob
from harness.nodes.jobs.results import NodeResult, earlier_findings
from harness.nodes.judgement.health import identity_of
from harness.nodes.judgement.models import achieved_by, peak_of
from harness.nodes.judgement.outliers import FEWEST_PEERS, Measurement, Yardstick, judge_nodes
from harness.nodes.keys import DEFAULT_TOLERANCE, Order

_ON_CPU = {"matrix": 1024, "bytes": 2**27}  # the most that a CPU is given
# Below these sizes a sound device falls short of its model's figures.
_FULL_LOAD = {"matmul_tflops": ("matrix", 4096), "memory_gb_s": ("bytes", 2**28)}


class NodeCheck:
    """What was measured on the case's node."""

    def __init__(self, case: CaseRun, result: NodeResult, order: Order) -> None:
        """Ends the case if the node gave nothing to judge."""
        self.node, self.result, self.finding = case.variant or "", result, result.finding
        self._case, self._order = case, order
        self._on_cpu = any(measured.get("on_cpu") for measured in result.runs)
        self._advise(self.finding.advice)
        if result.log:
            case.on_failure.append(lambda: case.attach("pod.log", result.log))
        if result.skipped:
            raise Skip(Missing.UNSUPPORTED, *result.skipped)
        if result.untested:
            raise Inconclusive(f"{self.node} was not tested: {result.untested}", code="node_untested")
        if result.broken:
            self._advise("retest")
            raise Failure(
                f"On {self.node} {result.broken}", expected="it runs to its end", observed=result.broken
            )

    def _advise(self, advice: Advice) -> None:
        self.finding.advice = advice
        record_data(DATA_KEY, self.finding.model_dump(exclude_defaults=True))

    def admit_cpu(self, what: str) -> None:
        """Where accelerators are only counted and the CPU did the work, list `what` as not checked."""
        if self._on_cpu:
            not_checked(what, "Accelerators are only counted here, so the node's CPU did the work")

    def value(self, name: str) -> float:
        """A figure of the node's slowest device, by its name under `limits`."""
        return float(f"{self.finding.figures[name].value:.4g}")

    def expect_enough(self, name: str, unit: str) -> None:
        """Fail if the figure is below the target's limit, or with none, too far below the node's peers.

        `unit` is for the message. A figure with nothing to be held to is listed as not checked.
        """
        figure, case = self.finding.figures[name], self._case
        if figure.floor is None:
            reason = f"Set limits.{case.spec.id}.{name}.min, or test {FEWEST_PEERS} or more nodes of its kind"
            not_checked(f"Whether {name} is high enough", reason)
            return
        seen = f"{number(figure.value)} {unit}"
        peers = f"; its peers reach {number(figure.median)}" if figure.median else ""
        if figure.too_low:
            if not figure.outlier and not limit_on(case.target, case.spec.id, self.node, name):
                self._advise("retest")  # with no faster peer, the image may be what is slow
            where = f"device {figure.device} of {self.node}" if len(self._devices()) > 1 else self.node
            raise Failure(
                f"In the better of two measurements {where} reaches {seen}, below {figure.basis}{peers}",
                expected=f"at least {number(figure.floor)} {unit}",
                observed=seen,
            )
        if figure.by_peers_alone:
            admit_peers_alone(case.spec.id, name)
        if figure.outlier:
            case.warnings.append(f"{name} meets its limit, but is an outlier at {seen}{peers}.")
        elif figure.first is not None and figure.first < figure.floor:
            case.warnings.append(
                f"{name} was {number(figure.first)} {unit} at first, and {seen} when measured again."
            )

    def _devices(self) -> list[Any]:
        return list(self.result.runs[0].get("devices", []))


def admit_peers_alone(case_id: str, figure: str) -> None:
    reason = f"It was held only to its peers. Set limits.{case_id}.{figure}.min"
    not_checked(f"Whether {figure} is too low on every node alike", reason)


def limit_on(target: Target, case_id: str, node: str, figure: str) -> tuple[float, str] | None:
    for key in (f"{case_id}[{node}]", case_id):
        if (limit := target.limits.get(key, {}).get(figure)) and limit.min is not None:
            return limit.min, f"limits.{key}.{figure}.min"
    return None


def device_job(launcher: Launcher, task: str, **more: Any) -> NodeJob:
    load = launcher.whole_nodes.load
    # How long the payload is told to work, and how many times that is added to its deadline.
    seconds, times = {"inventory": (0, 0), "burn": (load.burn, 1.5)}.get(task, (load.measure, 3))
    sizes = {"matrix": load.matrix, "bytes": load.all_reduce if task == "reduce" else load.memory}
    if launcher.settings.accelerator.counted_only:
        sizes = {name: min(size, _ON_CPU[name]) for name, size in sizes.items()}
    deadline = launcher.case.target.deadline("cluster.rendezvous" if task == "reduce" else "cluster.payload")
    settings = {"task": task, "seconds": seconds, **sizes}
    return NodeJob(settings, deadline.seconds + times * seconds, launcher.whole_nodes, **more)


def measure_each(launcher: Launcher, nodes: Sequence[str], job: NodeJob) -> dict[str, NodeResult]:
    results = {node: NodeResult() for node in nodes}
    for node in [] if job.claim else nodes:
        if not launcher.fits([node]):
            missing = (
                f"{node} has {launcher.accelerators(node)} accelerators, more than cluster.accelerator.max"
            )
            results[node].skipped = (missing, "Raise that, or remove it.")
    for node, outcome in launcher.each([node for node in nodes if not results[node].skipped], job).items():
        results[node].add(outcome)
        results[node].finding = NodeFinding(devices=list(map(identity_of, results[node].listed)))
    return results


def kind_of(measured: Mapping[str, Any], job: NodeJob) -> str:
    """Figures can be compared only between the same devices under the same load."""
    names = " and ".join(sorted({device["name"] for device in measured["devices"]}))
    return f"{names}, at sizes {job.settings['matrix']} and {job.settings['bytes']}"


def judge_figures(
    launcher: Launcher,
    results: Mapping[str, NodeResult],
    job: NodeJob,
    case_id: str,
    read: Callable[[Mapping[str, Any]], Measurement],
    floors: Mapping[str, tuple[float, str]] | None = None,
) -> None:
    """Gives each result its figures. `floors` are for figures that have no limit and need no peers."""
    target = launcher.case.target
    earlier = {
        (finding.kind, name): figure.median
        for finding in earlier_findings(launcher.case.run, case_id).values()
        for name, figure in finding.figures.items()
        if figure.median
    }

    def limit(node: str, figure: str) -> tuple[float, str] | None:
        return limit_on(target, case_id, node, figure) or (floors or {}).get(figure)

    def known(node: str, figure: str) -> tuple[float, str] | None:
        if figure not in _FULL_LOAD or job.settings[_FULL_LOAD[figure][0]] < _FULL_LOAD[figure][1]:
            return None
        devices = results[node].runs[0]["devices"]
        usual = min(achieved_by(one["name"], one.get("memory_bytes", 0), figure) or 0 for one in devices)
        return (usual / 2, f"half of the {number(usual)} that its model is known to reach") if usual else None

    def again(nodes: list[str]) -> dict[str, Measurement]:
        outcomes = launcher.each(nodes, job)
        for node, outcome in outcomes.items():
            outcome.untested = outcome.untested and f"it was slow once, and then {outcome.untested}"
            results[node].add(outcome)
        return {node: read(outcome.measured) for node, outcome in outcomes.items() if outcome.measured}

    first = {node: read(result.runs[0]) for node, result in results.items() if result.runs}
    tolerance = launcher.keys.nodes.tolerance if launcher.keys.nodes else DEFAULT_TOLERANCE
    for node, figures in judge_nodes(first, again, Yardstick(tolerance, limit, earlier, known)).items():
        results[node].finding.kind, results[node].finding.figures = first[node].kind, figures
        for name, figure in figures.items():
            devices = results[node].runs[0].get("devices")
            figure.peak = peak_of(devices[figure.device]["name"], name) if devices else None

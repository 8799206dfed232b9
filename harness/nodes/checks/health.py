"""C73: what the vendor's tool said of a node's devices, around C72's load."""

from collections import defaultdict
from collections.abc import Mapping
from statistics import median_high

from harness.core import Failure, not_checked
from harness.core.hardware import GRAVEST_FIRST, NodeFinding
from harness.core.run import CaseRun
from harness.nodes.checks.figures import NodeCheck
from harness.nodes.jobs.launcher import Launcher
from harness.nodes.jobs.results import NodeResult, earlier_findings
from harness.nodes.judgement.health import RULES, Aspect, LinkNorms, examine, widths
from harness.nodes.judgement.models import is_sxm
from harness.nodes.keys import Order
from harness.nodes.node_state import machine_type

_MOST_TOLD = 8


def agree_on_links(launcher: Launcher, results: Mapping[str, NodeResult]) -> None:
    """Tells each node how many lanes and NVLinks the devices of nodes like it have, its own among them."""
    seen: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for node, result in results.items():
        names = [str(device["name"]) for device in result.listed]
        kind = f"{len(names)} of {' and '.join(sorted(set(names)))} {machine_type(launcher.nodes.get(node))}"
        result.notes["links_kind"] = kind = kind.strip()
        seen[kind]["width"] += widths(result.health).values()
        seen[kind]["nvlinks"] += [one["nvlinks"] for one in result.listed if one.get("nvlinks") is not None]
    earlier = {one.kind: one.usual_links for one in earlier_findings(launcher.case.run, "C73").values()}
    for result in results.values():
        kind = result.notes["links_kind"]
        usual = {key: median_high(values) for key, values in seen[kind].items() if values}
        result.notes["usual_links"] = earlier.get(kind) or usual


class HealthCheck(NodeCheck):
    """What the vendor's tool said around the load. A device too sick for the load is judged all the same."""

    def __init__(self, case: CaseRun, result: NodeResult, order: Order) -> None:
        self._usual = usual = result.notes.get("usual_links", {})
        self._found = {one: examine(one, result.health, LinkNorms(order.pcie_width, usual)) for one in RULES}
        self._problems = [problem for problems, _ in self._found.values() for problem in problems]
        answered = any(sample["devices"] or sample.get("certain") for sample in result.health)
        if self._problems and (answered or result.runs):
            result.untested = result.broken = ""
        elif result.runs and not answered and not result.runs[0]["on_cpu"]:
            why = result.health[0].get("why", "the vendor's tool lists no device")
            result.untested = f"{why}. Set cluster.nodes.image to an image in which that tool works"
        # The load's figures are C72's.
        kind = result.notes.get("links_kind", "")
        result.finding = NodeFinding(devices=result.finding.devices, kind=kind, usual_links=usual)
        super().__init__(case, result, order)

    @property
    def tool(self) -> str:
        """The vendor's tool and the driver's version."""
        first = self.result.health[0]
        return f"{first['tool']}, driver {first.get('driver')}" if "tool" in first else "none"

    def expect_none(self, aspect: Aspect) -> None:
        """Fail if a device has a problem of this kind. A reading that the tool lacks is listed as not checked."""
        problems, unknown = self._found[aspect]
        if problems:
            # The case ends here, and a graver problem must not hide behind this one.
            self._advise(min((one.advice for one in self._problems), key=GRAVEST_FIRST.index))
            told = [one.words for one in dict.fromkeys([*problems, *self._problems])]
            more = f"; and {len(told) - _MOST_TOLD} more" if len(told) > _MOST_TOLD else ""
            message = f"On {self.node}, {'; '.join(told[:_MOST_TOLD])}{more}"
            raise Failure(message, expected="none", observed=told[0])
        if unknown:
            not_checked(RULES[aspect].title, f"No reading: {unknown}")
        if aspect == "links":
            self._admit_links()

    def _admit_links(self) -> None:
        listed, width = self.result.listed, self._usual.get("width")
        most = max((device.get("most_width") or 0 for device in listed), default=0)
        if width and width < most and not self._order.pcie_width:
            reason = f"Its peers have as few, of the {most} that they allow. Set cluster.order.pcie_width"
            not_checked(f"Whether {width} PCIe lanes are enough", reason)
        if any(is_sxm(one["name"] or "") and one.get("nvlinks") is None for one in listed):
            not_checked("NVLinks", "No reading: nvidia-smi lists none")

"""C70: what was ordered against what is there."""

from typing import Any

from harness.core import Failure, Inconclusive, not_checked
from harness.core.hardware import WHOLE_ORDER, Advice, OrderLine
from harness.core.run import CaseRun
from harness.nodes.checks.figures import NodeCheck, device_job, measure_each
from harness.nodes.jobs.launcher import Launcher
from harness.nodes.jobs.results import NodeResult
from harness.nodes.judgement.models import has_memory, is_named, is_partition, names_a_product, unmet_words
from harness.nodes.keys import Order
from harness.nodes.node_state import why_lost

_SICK = ("multiplied wrongly", "ECC error")


def measure_order(launcher: Launcher, nodes: list[str]) -> dict[str, NodeResult]:
    names = [node for node in nodes if node != WHOLE_ORDER]
    # A node whose plugin finds no device healthy can take no pod, and that is a finding.
    whole = [n for n in names if not (why_lost(launcher.nodes.get(n)) or launcher.why_not_whole(n))]
    empty = {node for node in whole if not launcher.devices(node)}
    results = measure_each(launcher, [n for n in names if n not in empty], device_job(launcher, "inventory"))
    results |= {node: NodeResult() for node in empty}
    for node, result in results.items():
        result.notes = {"offered": launcher.devices(node), "capacity": launcher.devices(node, "capacity")}
    return results | {WHOLE_ORDER: NodeResult(notes={"nodes": len(launcher.nodes)})}


class OrderCheck(NodeCheck):
    """What is there, against `cluster.order`. What the order does not state is listed as not checked.

    `is_whole_order` holds for the result `ALL`, whose `nodes` is their number. For a node, `offered` is how
    many devices it advertises.
    """

    def __init__(self, case: CaseRun, result: NodeResult, order: Order) -> None:
        super().__init__(case, result, order)
        self.is_whole_order = self.node == WHOLE_ORDER
        self.nodes: int = result.notes.get("nodes", 0)
        self.offered: int = result.notes.get("offered", 0)
        opened = self._devices() if result.runs else []
        if any(is_partition(one["name"], one["memory_bytes"]) for one in opened if "memory_bytes" in one):
            message = f"{self.node} was not tested: its devices are partitioned. Switch them to SPX"
            raise Inconclusive(message, code="node_untested")
        seen = len(opened)
        # NVIDIA's plugin slices time without a label where its feature discovery is not installed.
        enough = max(1, self._order.accelerators or 0) <= seen == len(result.listed)
        self._seems_sliced = enough and not self.offered % seen

    def _line(
        self, item: str, key: str, found: object, met: bool, unit: str = "", advice: Advice = "return"
    ) -> None:
        if (ordered := getattr(self._order, key)) is None:
            not_checked(f"{item} against the order", f"Set cluster.order.{key}")
            return
        wanted = f"{ordered:g}{unit}" if unit else str(ordered)
        self.finding.order.append(OrderLine(item=item, ordered=wanted, found=f"{found}{unit}", met=met))
        self._advise(advice)
        if not met:
            where = "The cluster" if self.is_whole_order else self.node
            message = f"{where} does not match cluster.order.{key}: {wanted} ordered, {found}{unit} found"
            raise Failure(message, expected=wanted, observed=f"{found}{unit}")

    def expect_nodes(self) -> None:
        """Fail if there are fewer nodes than were ordered."""
        self._line("Nodes", "nodes", self.nodes, self.nodes >= (self._order.nodes or 0))

    def expect_accelerators(self) -> None:
        """Fail if the node offers fewer devices than were ordered, or than it has."""
        enough = self.offered >= (self._order.accelerators or 0)
        self._line("Accelerators a node", "accelerators", self.offered, enough)
        if self.offered < (capacity := max(1, self.result.notes["capacity"])):
            message = (
                f"{self.node} offers {self.offered} accelerators: its device plugin finds no more healthy"
            )
            raise Failure(message, expected=capacity, observed=self.offered)

    def expect_usable(self) -> None:
        """Fail if a pod cannot open and compute on every device that the node offers."""
        if self._on_cpu:
            not_checked("That a pod can open each device", "Accelerators are only counted here")
            return
        devices = self._devices()
        errors = [f"device {index}: {one['error']}" for index, one in enumerate(devices) if "error" in one]
        if (usable := len(devices) - len(errors)) < self.offered:
            message = f"{self.node} advertises {self.offered} devices, and a pod can use {usable}"
            if self._seems_sliced and not errors:
                raise Inconclusive(
                    f"{message}, as if their time were sliced. If it is, label the node "
                    f"nvidia.com/gpu.replicas={self.offered // usable}",
                    code="node_untested",
                )
            sick = any(sign in error for error in errors for sign in _SICK)
            self._advise("return" if sick else "retest")
            raise Failure("; ".join([message, *errors]), expected=self.offered, observed=usable)

    def _described(self, key: str, what: str) -> list[Any]:
        """As the pod opened them, or else as the vendor's tool lists them."""
        devices = self._devices() or self.result.listed
        if not (values := [device[key] for device in devices if device.get(key)]):
            not_checked(what, "There is no device to ask")
        return values

    def expect_model(self) -> None:
        """Fail if a device is not of the ordered model."""
        if not (names := self._described("name", "The devices' model")):
            return
        found = " and ".join(dict.fromkeys(names))
        if not all(map(is_named, names)):
            not_checked("The devices' model", f"The image calls them {found}. Use one with a newer ROCm")
            return
        least = min(self._described("memory_bytes", "The devices' memory"), default=None)
        unmet = {word for name in names for word in unmet_words(name, self._order.model or "", least)}
        advice: Advice = "return" if any(map(names_a_product, unmet)) else "retest"
        self._line("Model", "model", found, not unmet, advice=advice)

    def expect_memory(self) -> None:
        """Fail if a device has less memory than was ordered."""
        if sizes := self._described("memory_bytes", "The devices' memory"):
            met = has_memory(min(sizes), self._order.memory_gb or 0)
            self._line("Memory a device", "memory_gb", f"{min(sizes) / 1e9:.1f}", met, " GB")

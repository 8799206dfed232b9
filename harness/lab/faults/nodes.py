"""Faults for accepting hardware. Most spoil `node-3` of four, and then no other node may be blamed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from harness.lab.cluster.api import kube_object
from harness.lab.cluster.cluster import ACCELERATORS
from harness.lab.faults.registry import Injection, Injector, fault
from harness.lab.faults.tools import admin, deadlines, existing, payload_edited, python_image, until
from harness.lab.lab import Lab

NODES = ("node-1", "node-2", "node-3", "node-4")
BAD = "node-3"
_ON_BAD = f"__import__('os').environ['NODE_NAME'] == {BAD!r}"


def node_fault(
    case: str, name: str, step: str, about: str = "", blamed: Sequence[str] = (BAD,), verdict: str = "fail"
) -> Callable[[Injector], Injector]:
    return fault(case, name, step=step, about=about, variants=blamed, verdict=verdict, nodes=len(NODES))


@contextmanager
def handicapped(lab: Lab, command: str, *nodes: str, **options: Any) -> Iterator[None]:
    try:
        for node in nodes:
            lab.control("hardware", command, node=node, **options)
        yield
    finally:
        lab.control("hardware", "mend")


def throttled(*nodes: str, **options: Any) -> Injector:
    def inject(lab: Lab) -> Injection:
        with handicapped(lab, "throttle", *nodes, **options):
            yield {}

    return inject


def filtered(every_link: bool, **options: Any) -> Injector:
    def inject(lab: Lab) -> Injection:
        with handicapped(lab, "filter_traffic", BAD, **options):
            yield deadlines(rendezvous=30) | {"cluster": {"nodes": {"every_link": every_link}}}

    return inject


def misreading(what: str) -> Injector:
    return target_with({"nodes": {"env": {"STAND_IN_FAULT": f"{BAD}:{what}"}}})


def target_with(cluster: Mapping[str, Any]) -> Injector:
    return lambda lab: (changes for changes in [{"cluster": cluster}])


def followed_by(module: str, line: str, misdeed: str, when: str = "True") -> Injector:
    """The payload does something more after one of its lines, on the bad node alone."""
    indent = line[: len(line) - len(line.lstrip())]
    return lambda lab: payload_edited(
        f"nodes/{module}", line, f"{line}\n{indent}if {_ON_BAD} and {when}: {misdeed}"
    )


_crash = followed_by(
    "tasks",
    "        device = Device(index, on_cpu)",
    "raise RuntimeError('CUDA error: unspecified launch failure')",
)


@node_fault("C70", "node-busy", "The delivery is inspected", verdict="error")
def node_busy(lab: Lab) -> Injection:
    """Somebody else's pod holds one of a node's accelerators. It must be left running."""
    container = {
        "name": "work",
        "image": python_image(lab),
        "command": ["sleep", "3600"],
        "resources": {"limits": {"nvidia.com/gpu": "1"}},
    }
    spec = {"nodeName": BAD, "containers": [container], "terminationGracePeriodSeconds": 1}
    path = "/api/v1/namespaces/default/pods/busy"
    with existing(lab, kube_object("v1", "Pod", "busy", "default", spec=spec)):
        until("it to run", lambda: admin(lab).send("GET", path)["status"]["phase"] == "Running")
        yield deadlines(free_accelerator=10)
        assert "deletionTimestamp" not in admin(lab).send("GET", path)["metadata"]


@node_fault("C70", "one-short", "The node offers as many accelerators as were ordered")
def one_short(lab: Lab) -> Injection:
    """A node is one accelerator short."""
    lab.control("cluster", "accelerators", count=ACCELERATORS - 1, node=BAD)
    try:
        yield {}
    finally:
        lab.control("cluster", "accelerators", node=BAD)


node_fault(
    "C70", "node-missing", "There are as many nodes as were ordered", "One more node was ordered.", ["ALL"]
)(target_with({"order": {"nodes": len(NODES) + 1}}))
_AS_ON_A_DEVICE = '    task, on_cpu = job["task"], job["on_cpu"]'
node_fault(
    "C70", "no-device", "The delivery is inspected", "A node's pods cannot reach a device.", verdict="error"
)(followed_by("tasks", _AS_ON_A_DEVICE, "on_cpu = False"))
node_fault("C70", "device-unusable", "A pod can open and compute on each", "A node's device does not open.")(
    followed_by(
        "tasks",
        _AS_ON_A_DEVICE,
        'return {"on_cpu": False, "devices": [{"error": "CUDA error: uncorrectable ECC error encountered"}]}',
    )
)
node_fault("C70", "other-model", "They are of the ordered model", "One device is of another model.")(
    misreading("other-model")
)
node_fault("C70", "less-memory", "They have the ordered memory", "One device has half the memory.")(
    misreading("less-memory")
)

node_fault("C71", "device-crashes", "The node is measured", "One node's device fails to run a kernel.")(
    _crash
)
node_fault("C71", "node-throttled", "Each device multiplies matrices fast enough", "One node is throttled.")(
    throttled(BAD, after='"loading"')
)
node_fault(
    "C71", "memory-throttled", "Each device copies memory fast enough", "One node is throttled as it copies."
)(throttled(BAD, after='"copying"'))

node_fault("C72", "device-crashes", "The node bears the load", "One node's device fails to run a kernel.")(
    _crash
)
node_fault(
    "C72", "bit-flips-once", "Each device gives the same product every time", "One node flips a bit once."
)(
    followed_by(
        "loads",
        "        torch.mm(left, right, out=product)",
        "product.view(torch.int32)[5, 7] ^= 1",
        when="not differing",
    )
)
node_fault(
    "C72", "bit-stuck", "It is the product that the others give", "A bit of one node's memory is stuck."
)(
    lambda lab: payload_edited(
        "nodes/loads",
        "    first = left @ right",
        f"    left.view(torch.int32)[5, 7] ^= ({_ON_BAD}) << 20\n    first = left @ right",
    )
)
node_fault(
    "C72", "slows-when-hot", "No device slows down", "One node is throttled halfway through the load."
)(throttled(BAD, after='"number": 6,', until='"number": 12,'))

for _step, _readings in {
    "The devices answer before, during and after a load": {
        "fell-off-the-bus": "falls off the bus",
        "lost-in-place": "is lost, though the tool exits 0",
    },
    "None has uncorrectable memory errors": {
        "errors-under-load": "has uncorrectable errors once it is loaded",
        "ecc-off": "has ECC off",
        "worn-sram": "has had five uncorrectable SRAM errors",
        "sram-threshold": "has NVIDIA's flag for a return",
    },
    "None has a pending or failed row remap": {
        "remap-pending": "has a row remap pending",
        "remap-failed": "has failed to remap a row",
    },
    "None waits for a reset or a repair": {"needs-reset": "needs a reset"},
    "None is slowed by heat or its power supply": {
        "too-hot": "is slowed by heat once it is loaded",
        "power-brake": "has its power brake on",
        "braked-meanwhile": "had its power brake on between two readings",
    },
    "None has a narrowed link": {
        "narrow-pcie": "has half its PCIe lanes",
        "nvlink-down": "has an NVLink down",
    },
    "The fabric between them is healthy": {"fabric-unhealthy": "has an unhealthy fabric"},
}.items():
    for _name, _does in _readings.items():
        node_fault("C73", _name, _step, f"The stand-in says that one device {_does}.")(misreading(_name))

_wrong_sum = followed_by("reduce", "        group.all_reduce(took, group.ReduceOp.MAX)", "values[3] += 1")
node_fault(
    "C74", "device-crashes", "The node's devices reduce together", "One node's device fails to run a kernel."
)(_crash)
node_fault("C74", "wrong-sum", "Every sum is right", "One node's ranks get a wrong sum.")(_wrong_sum)
node_fault("C74", "node-throttled", "The bus bandwidth is high enough", "One node is throttled.")(
    throttled(BAD, after='"loading"')
)


@node_fault("C75", "node-cordoned", "The node is paired with others", verdict="error")
def node_cordoned(lab: Lab) -> Injection:
    """One node is cordoned, and its partner must find another."""
    admin(lab).send("PATCH", f"/api/v1/nodes/{BAD}", {"spec": {"unschedulable": True}})
    try:
        yield {}
    finally:
        admin(lab).send("PATCH", f"/api/v1/nodes/{BAD}", {"spec": {"unschedulable": False}})


_SOUND_NODE = "With a sound partner it gives the right sum fast enough"
node_fault("C75", "no-fabric", "It uses the ordered fabric", "The order names InfiniBand.", NODES)(
    target_with({"order": {"fabric": "InfiniBand"}})
)
node_fault("C75", "link-throttled", _SOUND_NODE, "One node's link is throttled.")(
    filtered(False, packets=200)
)
node_fault("C75", "wrong-sum", _SOUND_NODE, "One node gets a wrong sum.")(_wrong_sum)
node_fault(
    "C75",
    "pair-cut",
    "Each of its links that was tested is sound",
    "One pair cannot connect, and every link is covered.",
    ["node-1", BAD],
)(filtered(True, peer="node-1"))
node_fault(
    "C75",
    "untested-pair-cut",
    "The sound nodes give the right sum all together",
    "A pair that no round tests cannot connect.",
    NODES,
)(filtered(False, peer="node-1"))

node_fault("C76", "write-fails", "The node writes a file and reads it back", "One node's writes fail.")(
    followed_by("storage", "        os.fsync(descriptor)", "raise OSError(errno.EIO, os.strerror(errno.EIO))")
)
node_fault(
    "C76", "other-bytes", "It reads the bytes that it wrote", "The volume gives one node other bytes."
)(followed_by("storage", "        _stamp(written, number)", "block[4097] ^= 1"))
node_fault("C76", "node-throttled", "Alone it is fast enough", "One node's writes are throttled.")(
    throttled(BAD, after='"members": 1,', disk=2**19)
)
node_fault(
    "C76", "volume-throttled", "All nodes at once are fast enough", "The volume slows under all nodes.", NODES
)(throttled(*NODES, after='"members": 4,', disk=2**17))

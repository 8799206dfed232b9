"""Ways to break placement by topology. They take the site `racks`."""

from harness.core.support.nested import merged
from harness.lab.faults.cluster.kubernetes import REACTS
from harness.lab.faults.registry import Injection, Injector, fault, no_fault
from harness.lab.faults.tools import add, admission, deadlines, named, remove, within
from harness.lab.lab import Lab
from harness.lab.sites import file_of

_ASKS = "/spec/template/metadata/annotations/kueue.x-k8s.io~1podset-{}-topology"
_PREFERS, _REQUIRES = _ASKS.format("preferred"), _ASKS.format("required")
_FIRST_NODE = (
    "/spec/template/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution"
    "/nodeSelectorTerms/0/matchExpressions/0/values/0"
)


def _job_changed(text: str, role: str, *patches: str, **seconds: float) -> Injector:
    return within(text, lambda lab: admission(lab, "batch", "jobs", *patches, when=named(role)), **seconds)


no_topology = within(
    "Admission takes the topology off the flavor.",
    lambda lab: admission(lab, "kueue.x-k8s.io", "resourceflavors", remove("/spec/topologyName")),
    admit=2 * REACTS,
)
preference_hardened = _job_changed(
    "Admission makes a requirement of the preference.",
    "spread",
    remove(_PREFERS),
    add(_REQUIRES, "example.com/rack"),
    admit=2 * REACTS,
)
placed_apart = _job_changed(
    "Admission drops the requirement, and one of the two nodes that share a rack.",
    "strict",
    remove(_REQUIRES),
    remove(_FIRST_NODE),
)
requirement_dropped = _job_changed("Admission drops the requirement.", "large", remove(_REQUIRES))


def replacement_off(lab: Lab) -> Injection:
    """Kueue's gate `TASFailedNodeReplacement` is off, and its PodsReady timeout is long."""
    usual = file_of("racks")["settings"]["kueue"]
    gates = ("", "FailFast")
    off = {f"TASFailedNodeReplacement{gate}": False for gate in gates}
    off |= {f"TASReplaceNodeOn{event}": False for event in ("PodTermination", "NodeTaints")}
    patch = merged(usual, {"featureGates": off, "waitForPodsReady": {"timeout": "10h"}})
    lab.control("cluster", "kueue_config", patch=patch)
    try:
        yield deadlines(recover=90)
    finally:
        lab.control("cluster", "kueue_config", patch=usual)


_REQUIRED = "A gang that requires the level lands in one domain"
for _name, _step, _inject in (
    ("no-topology", "A gang that prefers the level lands in one domain", no_topology),
    ("preference-hardened", "It spreads where no domain has room for it", preference_hardened),
    ("placed-apart", _REQUIRED, placed_apart),
    (
        "requirement-dropped",
        "It waits whole where no domain has room, though the nodes have in total",
        requirement_dropped,
    ),
):
    fault("C87", _name, step=_step, site="racks")(_inject)
fault(
    "C88",
    "replacement-off",
    step="After one of its nodes stops, it is whole again in one domain",
    site="racks",
)(replacement_off)
no_fault("C88", _REQUIRED, why="set-up", reason="C87 judges this.")

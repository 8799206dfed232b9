"""Reads a cluster and drafts a commented target for it."""

from collections.abc import Iterator
from pathlib import Path

from harness.core.cases.kinds import FAMILIES, Family
from harness.core.target import Target
from harness.kube.api.client import KubeClient
from harness.kube.case.queueing import CAN_QUEUE
from harness.kube.case.render import quoted
from harness.kube.inspection import Inspection
from harness.kube.operator import inspection_of, operators


def first_target(kubeconfig: Path | None, context: str) -> str:
    client = KubeClient(kubeconfig, context, timeout=30, outage=3)
    inspection = inspection_of(client, Target.model_validate({"cluster": {"context": context}}))
    if keys := {key: value for one in operators() for key, value in one.first_keys(inspection).items()}:
        inspection = inspection_of(client, Target.model_validate({"cluster": {"context": context, **keys}}))
    return "".join(f"{line}\n" for line in _lines(inspection, kubeconfig, context))


def _kinds(inspection: Inspection, family: Family) -> Iterator[str]:
    """Those that the cluster has. A case that only needs some job takes the first, so that should be usable."""
    kinds = {name: family.load(name).kind for name in family.names()}
    found = [name for name, kind in kinds.items() if inspection.has_kind(kind)]
    found.sort(key=lambda name: not all(queues(inspection, kinds[name]) for queues in CAN_QUEUE.given()))
    if found:
        yield f"# The {family.name} kinds that it has. Each scenario runs on each; drop those that you do not use."
        yield f"{family.key}: [{', '.join(found)}]"


def _lines(inspection: Inspection, kubeconfig: Path | None, context: str) -> Iterator[str]:
    found = [controller.key for controller in inspection.controllers]
    yield f"# A target for {inspection.client.access.server}, which has: {', '.join(found) or 'no ML controller'}."
    yield "# `mlconform doctor` shows which cases it allows; docs/target.md explains every key."
    yield f"name: {quoted(context)}"
    yield "cluster:"
    if kubeconfig:
        yield f"  kubeconfig: {quoted(str(kubeconfig))}"
    yield f"  context: {quoted(context)}"
    yield "  # Each run makes a namespace of its own. To use an existing one:"
    yield "  # namespace: conformance"
    yield from (f"  {line}" for family in FAMILIES.values() for line in _kinds(inspection, family))
    yield from (f"  {line}" for operator in operators() for line in operator.first_target(inspection))
    if inspection.hidden:
        yield f"  # This user may not list {', '.join(dict.fromkeys(inspection.hidden))}, so check the settings above."
    declarable = [name for name in found if any(name in operator.probes for operator in operators())]
    yield "# What is declared here fails its cases when it goes missing, instead of skipping them."
    yield f"capabilities: [{', '.join(declarable)}]"

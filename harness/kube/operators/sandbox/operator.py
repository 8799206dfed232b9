"""Finds the sandboxed RuntimeClass."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from pydantic import Field

from harness.core.capabilities import Capability, Need, absent, present
from harness.core.cases.catalog import CaseSpec
from harness.core.errors import Missing
from harness.core.support.nested import dig
from harness.core.target.cluster import ClusterSection
from harness.core.target.fields import Name, Section
from harness.kube.case.render import quoted
from harness.kube.inspection import Inspection
from harness.kube.objects import Object, name_of
from harness.kube.operator import Grant, Operator

_SANDBOXED = re.compile("gvisor|runsc|kata|sandboxed|quark|krun")


class SandboxKeys(Section):
    sandbox_class: Name | None = Field(
        None, description="The RuntimeClass that C66 tests. Default: one is found"
    )


@dataclass(slots=True)
class SandboxFacts:
    runtime_class: str = ""
    tolerations: list[Object] = field(default_factory=list)


def _classes(inspection: Inspection) -> list[Object]:
    """Kata installs a class for each hypervisor and kind of hardware. The shortest name is its default."""
    classes = inspection.listed("RuntimeClass")
    found = [each for each in classes if _SANDBOXED.search(f"{name_of(each)} {each['handler']}")]
    return sorted(found, key=lambda each: len(name_of(each)))


def _sandbox(inspection: Inspection) -> Capability:
    """A RuntimeClass is for gVisor, Kata or the like, and a node has the labels that it selects."""
    if named := inspection.settings.of(SandboxKeys).sandbox_class:
        if not (found := inspection.get("RuntimeClass", None, named)):
            evidence = f"The server has no RuntimeClass {named}"
            return absent(Need.SANDBOX, evidence, "Correct cluster.sandbox_class.")
    elif not (found := next(iter(_classes(inspection)), None)):
        if "RuntimeClass" in inspection.hidden:
            evidence = "This user may not list RuntimeClasses"
            return absent(Need.SANDBOX, evidence, "Grant that.", Missing.NO_PERMISSION)
        remedy = "Install gVisor or Kata Containers, or set cluster.sandbox_class."
        return absent(Need.SANDBOX, "No RuntimeClass is named after a sandbox", remedy)
    selector = ",".join(map("=".join, dig(found, "scheduling", "nodeSelector", default={}).items()))
    # GKE has the class in every cluster, with a pool for it or without.
    needs_pool = selector and not inspection.settings.autoscaled
    if (
        needs_pool
        and not inspection.listed("Node", labelSelector=selector)
        and "Node" not in inspection.hidden
    ):
        evidence = f"No node has {selector}, which RuntimeClass {name_of(found)} selects"
        return absent(Need.SANDBOX, evidence, "Add a sandboxed node, or set cluster.sandbox_class.")
    facts = inspection.facts.of(SandboxFacts)
    facts.runtime_class = name_of(found)
    facts.tolerations = dig(found, "scheduling", "tolerations", default=[])
    return present(Need.SANDBOX, f"RuntimeClass {name_of(found)}, with the handler {found['handler']}")


def _grants(case: CaseSpec, settings: ClusterSection) -> Iterator[Grant]:
    if Need.SANDBOX in case.needs:
        yield Grant("RuntimeClass", "get list", optional=True)


def _first_target(inspection: Inspection) -> Iterator[str]:
    if names := list(map(name_of, _classes(inspection))):
        yield f"# The RuntimeClass that C66 tests. There are: {', '.join(names)}."
        yield f"sandbox_class: {quoted(names[0])}"


OPERATOR = Operator(
    keys=SandboxKeys, probes={Need.SANDBOX: _sandbox}, grants=_grants, first_target=_first_target
)

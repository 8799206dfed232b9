"""Which of the lab's components a set of cases needs."""

from collections.abc import Sequence

from harness.core.capabilities import sections
from harness.core.cases.catalog import CaseSpec
from harness.lab.supervisor import components
from harness.lab.supervisor.part import PARTS


def components_for(cases: Sequence[CaseSpec], *, on_demand: bool = True) -> list[str]:
    """Without `on_demand`, none that a bare `lab up` would not start: those may take minutes to build."""
    needed = {name for spec in cases for name in (*spec.needs, *spec.sections, spec.opt_in) if name}
    preferred = components.giving({name for spec in cases for name in spec.prefers})
    wanted = [
        *components.giving(needed),
        *(name for name in preferred if not components.load(name).ONLY_IF_NEEDED),
    ]
    # A hosted section has the part of its name. The name `cluster` would bring every standard add-on.
    hosted = [
        name for name in sections() if name != components.CLUSTER and any(name in s.sections for s in cases)
    ]
    return [
        *(name for name in dict.fromkeys(wanted) if on_demand or components.is_standard(name)),
        *(name for name in hosted if on_demand or name in PARTS),
    ]

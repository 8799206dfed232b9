"""The capability that the target's upgrade command gives."""

import shutil

from pydantic import Field

from harness.core.capabilities import Capability, present, unknown
from harness.core.target.fields import Section, Text
from harness.core.user_values import masked_command
from harness.kube.inspection import Inspection, not_set
from harness.kube.operator import Operator

UPGRADE = "upgrade"


class Upgrade(Section):
    command: list[Text] = Field(
        min_length=1, description="The program and its arguments. C29 runs it once, and never ends it"
    )


class UpgradeKeys(Section):
    upgrade: Upgrade | None = None


def _command(inspection: Inspection) -> Capability:
    """The target has a command that upgrades the platform."""
    if not (upgrade := inspection.settings.of(UpgradeKeys).upgrade):
        what = "the program that upgrades this cluster, and its arguments"
        return not_set(UPGRADE, "upgrade.command", what)
    if not shutil.which(upgrade.command[0]):
        problem = f"there is no program {masked_command(upgrade.command[:1])}"
        return unknown(
            UPGRADE, f"cluster.upgrade.command: {problem}. Give each argument an entry of its own."
        )
    return present(UPGRADE, f"C29 would run: {masked_command(upgrade.command)}")


OPERATOR = Operator(keys=UpgradeKeys, probes={UPGRADE: _command})

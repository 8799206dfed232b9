"""The capability that the target's upgrade command gives."""

import shutil

from harness.core.capabilities import Capability, present, unknown
from harness.core.user_values import masked_command
from harness.kube.inspection import Inspection, not_set
from harness.kube.operator import Operator

UPGRADE = "upgrade"


def _command(look: Inspection) -> Capability:
    """The target has a command that upgrades the platform."""
    if not (upgrade := look.settings.upgrade):
        return not_set(
            UPGRADE, "upgrade.command", "the program that upgrades this cluster, and its arguments"
        )
    if not shutil.which(upgrade.command[0]):
        return unknown(
            UPGRADE,
            f"cluster.upgrade.command: there is no program {masked_command(upgrade.command[:1])}. "
            "Give each argument an entry of its own.",
        )
    return present(UPGRADE, f"C29 would run: {masked_command(upgrade.command)}")


OPERATOR = Operator(probes={UPGRADE: _command})

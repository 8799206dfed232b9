"""Faults for a user's own runtime."""

from harness.lab.components.trainer.residents import OWN_SCRIPT, own_runtime
from harness.lab.faults.registry import Injection, fault
from harness.lab.faults.tools import (
    deadlines,
    existing,
    python_image,
)
from harness.lab.lab import Lab

_RESUMES = "A new pod resumes from the newest checkpoint"


@fault("C21", "checkpoint-ignored", step=_RESUMES)
def checkpoint_ignored(lab: Lab) -> Injection:
    """The user's runtime ignores its checkpoint."""
    with existing(
        lab, own_runtime(python_image(lab), "forgetful", OWN_SCRIPT.replace("if saved:", "if False:"))
    ):
        yield {"cluster": {"own_runtime": {"name": "forgetful"}}, **deadlines(payload=6)}

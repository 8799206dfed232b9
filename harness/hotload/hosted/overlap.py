"""Sends a second hot-load while a first is known to be active."""

from harness.core.errors import Failure, Inconclusive
from harness.core.timeline import note
from harness.hotload.errors import Code, Refused, says_nothing
from harness.hotload.hosted.deployment import HostedDeployment
from harness.hotload.hosted.service import Load, Phase
from harness.hotload.publishing import Published

_TRIES = 5


def collide(deployment: HostedDeployment, first: Published, second: Published) -> tuple[Load, Refused]:
    """The first hot-load and the second's refusal. A first that ends too soon shows nothing, and is redone."""
    for _ in range(_TRIES):
        deployment.wait_ready()
        second_id = deployment.new_load_id(second)
        running = deployment.start_load(first)
        try:
            deployment.request_load(second, id=second_id)
        except Refused as refusal:
            if says_nothing(refusal):
                raise
            # After a lost reply, `already_exists` means that the second was accepted.
            if refusal.kind is not Code.ALREADY_EXISTS:
                return running, refusal
        earlier = deployment.refreshed(running)
        later = next((load for load in deployment.history() if load.id == second_id), None)
        if later is None:
            raise Failure("The second hot-load was acknowledged, and is not in the deployment's history")
        if earlier.phase in (Phase.ACTIVE, Phase.CANCELED) or (
            earlier.finished and later.created and later.created < earlier.finished
        ):
            message = f"Hot-load {later.id} was accepted before {earlier.id} had ended"
            raise Failure(message, expected="a refusal", observed="both were accepted")
        note("the first ended before the second arrived", "hot-load")
        deployment.wait_ended(later)
    raise Inconclusive(f"In {_TRIES} tries the first hot-load ended before a second one could be sent.")

"""Whose fault it is when the server will not take an object."""

from harness.core.errors import Failure, Inconclusive
from harness.kube.api.client import KubeError
from harness.kube.case.observer import Unanswered
from harness.kube.objects import Object, name_of

# Admission reads from caches, which learn of what was just created a moment later.
CACHE_LAG = (
    "must be created before",
    "not found",
    "no PriorityClass with name",
    "status unknown for quota",
    "cannot be fulfilled on resourcequotas",
)


class Rejected(Failure):
    """The server would not take a manifest. `observed` holds its words."""


def rejection(what: str, words: str) -> Exception:
    """A refusal by validation or admission is a finding, unless the target could have met the rule."""
    if "exceeded quota" in words:
        return Inconclusive(f"A ResourceQuota has no room for {what}: {words}", code="no_capacity")
    if "runasuser" in words.lower() and "violates PodSecurity" not in words:
        remedy = "Set cluster.run_as_user to an id that it allows, or to `unset` if it assigns one."
        return Inconclusive(f"The cluster refuses the user id of {what}: {words}. {remedy}", code="site_rule")
    return Rejected(f"The server rejected {what}: {words}", expected="it is accepted", observed=words)


def refusal(manifest: Object, error: KubeError) -> Exception:
    """A lack of rights is the harness's problem, and stays the error that it is."""
    what = f"{manifest['kind']} {name_of(manifest)}"
    if error.dead_webhook:
        message = f"{what} met a dead webhook: {error.words}"
        return Unanswered(message, expected="it is accepted", observed=error.words)
    unauthorized = error.status == 403 and (
        "cannot create" in error.words or "is forbidden" not in error.words
    )
    if error.status in (400, 403, 422) and (not unauthorized or "denied" in error.words):
        return rejection(what, error.words)
    return error

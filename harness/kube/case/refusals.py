"""Whose fault it is when the server will not take an object."""

from collections.abc import Iterator
from contextlib import contextmanager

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
    "exceeds parent",
    "can only submit PodGroup to queue with state",
    "child queues",
)


class Rejected(Failure):
    """The server would not take a manifest. `observed` holds its words."""


@contextmanager
def unless_forbidden() -> Iterator[None]:
    """Goes on after the block if this user lacks the right to a call in it."""
    try:
        yield
    except KubeError as error:
        if error.status != 403:
            raise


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
    what, words = f"{manifest['kind']} {name_of(manifest)}", error.words
    if error.dead_webhook:
        return Unanswered(f"{what} met a dead webhook: {words}", expected="it is accepted", observed=words)
    lacks_right = error.status == 403 and ("cannot create" in words or "is forbidden" not in words)
    refused = error.status in (400, 403, 422) and (not lacks_right or "denied" in words)
    return rejection(what, words) if refused else error

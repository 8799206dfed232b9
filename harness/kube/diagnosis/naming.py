"""Finds the job that a user names as kubectl would take it: `job/train`, `deploy/chat`, `jobs.batch/train`."""

import re
from contextlib import suppress

from harness.core.errors import UsageError
from harness.core.support.documents import closest
from harness.kube.inventory.objects import GroupKind, KubeObject
from harness.kube.state import kinds
from harness.kube.state.state import Match, State, Unread

_NAMED = re.compile(r"([A-Za-z][A-Za-z0-9.-]*)/([a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?)")
_SHORT = {
    **{"po": kinds.POD, "deploy": kinds.DEPLOYMENT, "rs": kinds.REPLICA_SET, "sts": kinds.STATEFUL_SET},
    **{"wl": kinds.WORKLOAD, "lws": kinds.LEADER_WORKER_SET, "isvc": kinds.INFERENCE_SERVICE},
}


def parts_of(given: str) -> tuple[str, str]:
    if not (found := _NAMED.fullmatch(given)):
        raise UsageError(
            f"{given!r}: must be KIND/NAME, such as job/train. The namespace goes in --namespace."
        )
    return found[1], found[2]


def named_object(state: State, given: str, namespace: str = "") -> KubeObject:
    """With no namespace it is looked for in all, or else in the user's own."""
    word, name = parts_of(given)
    kind = _kind_called(state, word)
    if not namespace:
        try:
            found = list(state.find(kind, "", Match("metadata.name", [name], True)))
        except Unread:
            namespace = state.header.listed.get(kinds.qualified(kind)) or state.home
            del state.missed[kind.name]
    if namespace:
        found = list(filter(None, [state.get(kind, name, namespace)]))
    if len(found) > 1:
        places = ", ".join(sorted(obj.namespace for obj in found)[:10])
        raise UsageError(f"Several namespaces have a {kind.name} {name}: {places}. Give --namespace.")
    if not found:
        raise UsageError(_not_found(state, kind, name, namespace))
    return found[0]


def _kind_called(state: State, word: str) -> GroupKind:
    bare, _, group = word.lower().partition(".")

    def is_called(kind: GroupKind) -> bool:
        called = bare in (kind.name.lower(), f"{kind.name.lower()}s") or _SHORT.get(bare) == kind
        return called and kind.namespaced and kind.group.startswith(group)

    usual = (*kinds.WORK, kinds.CRON_JOB)
    found = list(filter(is_called, usual)) or state.kinds_called(word)
    found = found or list(filter(is_called, state.kinds_at_hand()))
    if len(found) > 1:
        choices = " or ".join(map(kinds.qualified, found))
        raise UsageError(f"Several kinds are called {word}. Write {choices}.")
    if not found:
        meant = closest(bare, (kind.name.lower() for kind in usual))
        raise UsageError(f"No kind of work is called {word}." + f" Did you mean {meant}?" * bool(meant))
    if not found[0].group and found[0].name not in ("Pod", "ReplicationController"):
        raise UsageError(f"A {found[0].name} runs nothing. Name a job, a service's Deployment or a pod.")
    return found[0]


def _not_found(state: State, kind: GroupKind, name: str, namespace: str) -> str:
    text = f"There is no {kind.name} {name} in {namespace or 'any namespace'}."
    with suppress(Unread):
        if meant := closest(name, (obj.name for obj in state.find(kind, namespace))):
            return f"{text} Did you mean {meant}?"
    return text + " An export leaves out what has ended." * bool(state.header.time)

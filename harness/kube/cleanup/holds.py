"""Says what keeps a deleted object from going."""

from contextlib import suppress

from harness.core.support.nested import dig
from harness.kube.api.client import KubeClient, KubeError
from harness.kube.api.discovery import Routes
from harness.kube.cleanup.strays import storable_kinds
from harness.kube.objects import Object, name_of, say_condition

_MOST_NAMED = 5


def _finalizers(obj: Object) -> list[str]:
    # Every namespace has `kubernetes`, which stands for its content.
    in_spec = [name for name in dig(obj, "spec", "finalizers", default=[]) if name != "kubernetes"]
    return [*dig(obj, "metadata", "finalizers", default=[]), *in_spec]


def holds_on(client: KubeClient, routes: Routes, kind: str, obj: Object) -> list[str]:
    holds = [f"the finalizer {name} holds it" for name in _finalizers(obj)]
    if kind == "Pod" and dig(obj, "metadata", "deletionGracePeriodSeconds"):
        holds.append(f"node {dig(obj, 'spec', 'nodeName')} has not reported that it stopped")
    if kind != "Namespace":
        return holds
    for inside in (one for one in storable_kinds(routes, []) if one.namespaced):
        with suppress(KubeError):  # this only explains; the leftover is reported either way
            for item in client.impatient().items(routes.path(inside, name_of(obj))):
                held = f"{inside.name} {name_of(item)} in it"
                holds += [f"the finalizer {name} holds {held}" for name in _finalizers(item)]
    conditions = dig(obj, "status", "conditions", default=[])
    return holds[:_MOST_NAMED] or [say_condition(one) for one in conditions if one["status"] == "True"]

"""Values that reach a pod's environment from a Secret or a ConfigMap, which its log may show."""

from base64 import b64decode
from collections.abc import Iterator

from harness.core.support.nested import mappings
from harness.core.user_values import conceal_values
from harness.kube.api.client import KubeError
from harness.kube.case.run_scope import RunScope

_KINDS = {"secretKeyRef": "Secret", "configMapKeyRef": "ConfigMap"}
_WHOLE = {"secretRef": "Secret", "configMapRef": "ConfigMap"}


def _references(data: object) -> Iterator[tuple[str, str, str | None]]:
    """The kind, the name, and the key unless all are taken."""
    for holder in mappings(data):
        for field in holder.keys() & _KINDS.keys():
            yield _KINDS[field], holder[field].get("name"), holder[field].get("key")
        for source in holder.get("envFrom") or []:
            yield from (
                (_WHOLE[field], source[field].get("name"), None) for field in source.keys() & _WHOLE.keys()
            )


def conceal_referenced(scope: RunScope, data: object) -> list[str]:
    """Reads them so that they are masked. Returns the objects that this user may not read."""
    unread = set()
    for kind, name, key in set(_references(data)):
        try:
            values = (scope.client.get(scope.path(kind, name)) or {}).get("data") or {}
        except KubeError as error:
            if error.status != 403:
                raise
            unread.add(f"{kind} {name}")
            continue
        if kind == "Secret":
            values = {one: b64decode(text).decode(errors="replace") for one, text in values.items()}
        conceal_values({"env": {one: text for one, text in values.items() if key in (None, one)}})
    return sorted(unread)

"""Values that reach a pod's environment from a Secret or a ConfigMap, which its log may show."""

from base64 import b64decode
from collections.abc import Iterator

from harness.core.support.nested import mappings
from harness.core.user_values import conceal_values
from harness.kube.case.refusals import unless_forbidden
from harness.kube.case.run_scope import RunScope

_KINDS = {"secretKeyRef": "Secret", "configMapKeyRef": "ConfigMap"}
_WHOLE = {"secretRef": "Secret", "configMapRef": "ConfigMap"}


def _references(data: object) -> Iterator[tuple[str, str, str | None]]:
    """The kind, the name, and the key unless all are taken."""
    for mapping in mappings(data):
        for field in mapping.keys() & _KINDS.keys():
            yield _KINDS[field], mapping[field].get("name"), mapping[field].get("key")
        for source in mapping.get("envFrom") or []:
            for field in source.keys() & _WHOLE.keys():
                yield _WHOLE[field], source[field].get("name"), None


def conceal_referenced(scope: RunScope, data: object) -> list[str]:
    """Reads them so that they are masked. Returns the objects that this user may not read."""
    unread: set[str] = set()
    for kind, name, key in set(_references(data)):
        with unless_forbidden():
            values = (scope.client.get(scope.path(kind, name)) or {}).get("data") or {}
            if kind == "Secret":
                values = {one: b64decode(text).decode(errors="replace") for one, text in values.items()}
            conceal_values({"env": {one: text for one, text in values.items() if key in (None, one)}})
            continue
        unread.add(f"{kind} {name}")
    return sorted(unread)

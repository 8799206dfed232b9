"""Finds the cluster and the user that a kubeconfig's context, or a pod's service account, names.

The `kubernetes` client gets the result, and not the files: it reads no UTF-16, and its errors quote tokens.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.core.errors import UsageError
from harness.core.support.documents import Document, nearest, read_document
from harness.core.support.nested import dig

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_KUBECONFIG_LIMIT = 16 * 2**20
_FILE_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
Entry = dict[str, Any]


@dataclass(frozen=True)
class Context:
    name: str
    source: Path  # the file to blame
    cluster: Entry
    user: Entry
    namespace: str | None = None

    def as_kubeconfig(self) -> dict[str, Any]:
        """One that knows of nothing else, wherever it lies."""
        namespace = {"namespace": self.namespace} if self.namespace else {}
        context = {"cluster": self.name, "user": self.name, **namespace}
        entries = {"context": context, "cluster": self.cluster, "user": self.user}
        lists = {f"{kind}s": [{"name": self.name, kind: entry}] for kind, entry in entries.items()}
        return {"apiVersion": "v1", "kind": "Config", "current-context": self.name, **lists}


def kubeconfig_files(named: Path | None) -> list[Path]:
    listed = [Path(name) for name in os.environ.get("KUBECONFIG", "").split(os.pathsep) if name]
    files = [named] if named else [file for file in listed if file.exists()] or listed[:1]
    return [file.absolute() for file in files or [Path.home() / ".kube" / "config"]]


def _read(named: Path | None) -> dict[Path, Document]:
    return {file: read_document(file, _KUBECONFIG_LIMIT) for file in kubeconfig_files(named)}


def _beside(file: Path, entry: Entry) -> Entry:
    """A relative path starts at the file that holds it. A plugin's bare name is looked for on PATH."""
    entry = {key: value for key, value in entry.items() if value not in (None, "")}
    entry |= {key: str(file.parent / str(entry[key])) for key in _FILE_KEYS if key in entry}
    if "/" in (command := str(dig(entry, "exec", "command", default=""))):
        entry["exec"] = entry["exec"] | {"command": str(file.parent / command)}
    return entry


def _entries(documents: dict[Path, Document], kind: str) -> Iterator[tuple[str, Entry]]:
    for file, document in documents.items():
        if not isinstance(document.data or {}, dict):
            raise UsageError(f"{file}: is not a kubeconfig. It should have contexts, clusters and users.")
        listed = dig(document.data, f"{kind}s") or []
        for index, entry in enumerate(listed if isinstance(listed, list) else [None]):
            name, body = dig(entry, "name"), dig(entry, kind) or {}
            if name is None or not isinstance(body, dict):
                raise UsageError(f"{document.where((f'{kind}s', index))}: needs a name and a {kind} mapping.")
            yield str(name), _beside(file, body)


def context_names(named: Path | None) -> list[str]:
    return list(dict(_entries(_read(named), "context")))


def find_context(named: Path | None, name: str | None) -> Context:
    """With no name, the service account's."""
    if not name:
        return _in_cluster()
    documents = _read(named)

    def first(kind: str, wanted: object) -> Entry:
        for found, entry in _entries(documents, kind):
            if found == str(wanted):
                return entry
        names = dict(_entries(documents, kind))
        hint = nearest(str(wanted), names) if names else f"It has no {kind}s at all."
        raise UsageError(f"{', '.join(map(str, documents))}: has no {kind} {wanted!r}. {hint}")

    context = first("context", name)
    cluster = first("cluster", context.get("cluster"))
    user = first("user", context["user"]) if "user" in context else {}
    return Context(name, next(iter(documents)), cluster, user, context.get("namespace"))


def only_context(named: Path | None, name: str | None) -> dict[str, Any]:
    return find_context(named, name).as_kubeconfig()


def _in_cluster() -> Context:
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    if not host or not (token := SERVICE_ACCOUNT / "token").exists():
        raise UsageError(
            "cluster.in_cluster: this is not a pod with a service account token. Name a context instead."
        )
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = {"server": server, "certificate-authority": str(SERVICE_ACCOUNT / "ca.crt")}
    namespace = file.read_text().strip() if (file := SERVICE_ACCOUNT / "namespace").exists() else None
    return Context("in-cluster", token, cluster, {"tokenFile": str(token)}, namespace)

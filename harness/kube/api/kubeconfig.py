"""The cluster and the user that a kubeconfig's context, or a pod's service account, names."""

import os
from pathlib import Path
from typing import Any

from harness.core.errors import UsageError
from harness.core.support.documents import nearest, read_document
from harness.core.support.nested import dig

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_KUBECONFIG_LIMIT = 16 * 2**20
_FILE_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
# The file to blame, the cluster's entry and the user's.
Entries = tuple[Path, dict[str, Any], dict[str, Any]]


def kubeconfig_files(named: Path | None) -> list[Path]:
    listed = [Path(name) for name in os.environ.get("KUBECONFIG", "").split(os.pathsep) if name]
    files = [named] if named else [file for file in listed if file.exists()] or listed[:1]
    return [file.absolute() for file in files or [Path.home() / ".kube" / "config"]]


def _beside(file: Path, entry: dict[str, Any]) -> dict[str, Any]:
    """A relative path starts at the file that holds it. A plugin's bare name is looked for on PATH."""
    entry = entry | {key: str(file.parent / str(entry[key])) for key in _FILE_KEYS if entry.get(key)}
    if "/" in (command := str(dig(entry, "exec", "command", default=""))):
        entry["exec"] = entry["exec"] | {"command": str(file.parent / command)}
    return entry


def _merged(files: list[Path]) -> dict[str, dict[str, dict[str, Any]]]:
    """The first file that has a name wins. The library's merger cannot read UTF-16, which kubectl can."""
    entries: dict[str, dict[str, dict[str, Any]]] = {"context": {}, "cluster": {}, "user": {}}
    for file in files:
        document = read_document(file, _KUBECONFIG_LIMIT)
        if not isinstance(document.data or {}, dict):
            raise UsageError(f"{file}: is not a kubeconfig. It should have contexts, clusters and users.")
        for kind, by_name in entries.items():
            listed = (document.data or {}).get(f"{kind}s") or []
            for index, entry in enumerate(listed if isinstance(listed, list) else [None]):
                if not (
                    isinstance(entry, dict) and "name" in entry and isinstance(entry.get(kind) or {}, dict)
                ):
                    raise UsageError(
                        f"{document.where((f'{kind}s', index))}: needs a name and a {kind} mapping."
                    )
                body = {
                    key: value for key, value in (entry.get(kind) or {}).items() if value not in (None, "")
                }
                by_name.setdefault(str(entry["name"]), _beside(file, body))
    return entries


def context_names(kubeconfig: Path | None) -> list[str]:
    return list(_merged(kubeconfig_files(kubeconfig))["context"])


def select(named: Path | None, context: str) -> Entries:
    files = kubeconfig_files(named)
    entries = _merged(files)

    def pick(kind: str, name: object) -> dict[str, Any]:
        if str(name) not in entries[kind]:
            hint = nearest(str(name), entries[kind]) if entries[kind] else f"It has no {kind}s at all."
            raise UsageError(f"{', '.join(map(str, files))}: has no {kind} {name!r}. {hint}")
        return entries[kind][str(name)]

    chosen = pick("context", context)
    return (
        files[0],
        pick("cluster", chosen.get("cluster")),
        pick("user", chosen["user"]) if chosen.get("user") else {},
    )


def only_context(named: Path | None, context: str | None) -> dict[str, Any]:
    """A kubeconfig that knows of nothing else, wherever it lies. With no context, the service account's."""
    _, cluster, user = select(named, context) if context else in_cluster()
    if context:
        namespace = _merged(kubeconfig_files(named))["context"][context].get("namespace")
    else:
        namespace = (file := SERVICE_ACCOUNT / "namespace").exists() and file.read_text().strip()
    name = context or "in-cluster"
    chosen = {"cluster": name, "user": name} | ({"namespace": namespace} if namespace else {})
    entries = {"context": chosen, "cluster": cluster, "user": user}
    lists = {f"{kind}s": [{"name": name, kind: entry}] for kind, entry in entries.items()}
    return {"apiVersion": "v1", "kind": "Config", "current-context": name, **lists}


def in_cluster() -> Entries:
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    if not host or not (SERVICE_ACCOUNT / "token").exists():
        raise UsageError(
            "cluster.in_cluster: this is not a pod with a service account token. Name a context instead."
        )
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = {"server": server, "certificate-authority": str(SERVICE_ACCOUNT / "ca.crt")}
    return SERVICE_ACCOUNT / "token", cluster, {"tokenFile": str(SERVICE_ACCOUNT / "token")}

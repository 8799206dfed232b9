"""From a kubeconfig or a service account to a server, TLS settings, a proxy and a credential."""

import base64
import logging
import os
import re
import ssl
import threading
from dataclasses import dataclass
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from harness.core.documents import nearest, read_document
from harness.core.errors import Inconclusive, UsageError
from harness.core.secrets import protect

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_KUBECONFIG_LIMIT = 16 * 2**20
_FILE_KEYS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_SECRET_KEYS = (
    "token",
    "password",
    "client-key-data",
    "id-token",
    "refresh-token",
    "access-token",
    "client-secret",
)
# The library keeps its temporary key files in one table for the whole process.
_library_lock = threading.Lock()


@dataclass(frozen=True)
class Credential:
    tls: ssl.SSLContext
    authorization: str | None
    expires: float | None


class Access:
    """Reading the kubeconfig is checked here, once. `credential` may be called again for a fresh one."""

    def __init__(self, kubeconfig: Path | None, context: str | None) -> None:
        self.context = context or "in-cluster"
        self._source, self._cluster, self._user = _select(kubeconfig, context) if context else _in_cluster()
        self.server = str(self._cluster.get("server") or "").strip().rstrip("/")
        if urlsplit(self.server).scheme not in ("http", "https"):
            raise UsageError(
                f"{self._source}: the server of context {context} must be a URL such as https://host:6443."
            )
        self.tls_name: str | None = self._cluster.get("tls-server-name")
        self.proxy = self._cluster.get("proxy-url") or _proxy_from_environment(self.server)
        self.impersonates: str | None = self._user.get("as")
        self.impersonated_groups: list[str] = self._user.get("as-groups") or []
        if self.proxy and (password := urlsplit(self.proxy).password):
            protect(password)
            protect(unquote(password))
        _protect_secrets(self._user)

    @property
    def route(self) -> str:
        proxy = urlsplit(self.proxy or "")
        return (
            f"through {proxy.scheme}://{proxy.netloc.rpartition('@')[2]}"
            if self.proxy
            else "direct, no proxy"
        )

    @property
    def proxy_login(self) -> tuple[str, str] | None:
        proxy = urlsplit(self.proxy or "")
        return (unquote(proxy.username), unquote(proxy.password or "")) if proxy.username else None

    def credential(self) -> Credential:
        from kubernetes.client import Configuration
        from kubernetes.config import ConfigException, kube_config

        config = {
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "clusters": [{"name": "it", "cluster": self._cluster}],
            "users": [{"name": "it", "user": self._user}],
        }
        settings, complaints = Configuration(), _Complaints()
        with _library_lock:
            # The library only logs an exec plugin's failure, and carries on without a credential.
            logging.getLogger().addHandler(complaints)
            try:
                loader = kube_config.KubeConfigLoader(config, "it", config_base_path=str(self._source.parent))
                loader.load_and_set(settings)
                tls = _tls(settings)
            except (ConfigException, ValueError, OSError) as error:
                raise UsageError(f"{self._source}: context {self.context} cannot be used: {error}") from None
            finally:
                logging.getLogger().removeHandler(complaints)
                kube_config._cleanup_temp_files()  # now, so that kill -9 leaves no key on disk
        if complaints.lines:
            raise Inconclusive(
                f"The credential plugin of {self.context} failed: {complaints.lines[0]}", code="credentials"
            )
        authorization = settings.api_key.get("BearerToken", "").strip() or None
        if authorization:
            protect(authorization.partition(" ")[2])
        expiry = getattr(loader, "expiry", None)
        return Credential(
            tls, authorization, expiry.timestamp() if hasattr(expiry, "timestamp") and expiry else None
        )


class _Complaints(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.lines: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.name == "root":
            self.lines.append(record.getMessage())


def _tls(settings: Any) -> ssl.SSLContext:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not settings.verify_ssl:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    elif settings.ssl_ca_cert:
        tls.load_verify_locations(settings.ssl_ca_cert)
    else:
        tls.load_default_certs()
    if settings.cert_file:
        tls.load_cert_chain(settings.cert_file, settings.key_file)
    return tls


def _protect_secrets(user: dict[str, Any]) -> None:
    for holder in (user, (user.get("auth-provider") or {}).get("config") or {}):
        for key in _SECRET_KEYS:
            if value := holder.get(key):
                protect(str(value))
    for variable in (user.get("exec") or {}).get("env") or []:
        if re.search("KEY|SECRET|TOKEN|PASSWORD", str(variable.get("name")).upper()):
            protect(str(variable.get("value")))
    if user.get("password"):
        protect(base64.b64encode(f"{user.get('username')}:{user['password']}".encode()).decode())


def kubeconfig_files(named: Path | None) -> list[Path]:
    listed = [Path(name) for name in os.environ.get("KUBECONFIG", "").split(os.pathsep) if name]
    files = [named] if named else [file for file in listed if file.exists()] or listed[:1]
    return [file.absolute() for file in files or [Path.home() / ".kube" / "config"]]


def _select(named: Path | None, context: str) -> tuple[Path, dict[str, Any], dict[str, Any]]:
    """As kubectl merges files: the first one that has a name wins."""
    files = kubeconfig_files(named)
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
                paths = {key: str(file.parent / str(body[key])) for key in _FILE_KEYS if body.get(key)}
                by_name.setdefault(str(entry["name"]), body | paths)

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


def _in_cluster() -> tuple[Path, dict[str, Any], dict[str, Any]]:
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    if not host or not (SERVICE_ACCOUNT / "token").exists():
        raise UsageError(
            "cluster.in_cluster: this is not a pod with a service account token. Name a context instead."
        )
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = {"server": server, "certificate-authority": str(SERVICE_ACCOUNT / "ca.crt")}
    return SERVICE_ACCOUNT / "token", cluster, {"tokenFile": str(SERVICE_ACCOUNT / "token")}


def _proxy_from_environment(server: str) -> str | None:
    """kubectl's rule: the scheme's proxy variable, except for loopback and whatever NO_PROXY lists."""
    url = urlsplit(server)
    variable, host = f"{url.scheme}_proxy", url.hostname or ""
    proxy = os.environ.get(variable.upper()) or os.environ.get(variable)
    exempt = os.environ.get("NO_PROXY") or os.environ.get("no_proxy") or ""
    rules = ["localhost", "127.0.0.0/8", "::1", *filter(None, exempt.lower().replace(" ", "").split(","))]
    if not proxy or any(_exempts(rule, host, url.port or 443) for rule in rules):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _exempts(rule: str, host: str, port: int) -> bool:
    try:
        return ip_address(host) in ip_network(rule, strict=False)
    except ValueError:
        name = rule.removesuffix(f":{port}").removeprefix("*")
        return rule == "*" or host == name or host.endswith(name if name.startswith(".") else f".{name}")

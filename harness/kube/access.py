"""From a kubeconfig or a service account to a server, TLS settings, a proxy and a credential."""

import base64
import logging
import re
import ssl
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from harness.core.errors import Inconclusive, UsageError
from harness.core.secrets import protect
from harness.kube.kubeconfig import in_cluster, select
from harness.kube.proxy import proxy_from_environment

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
        self._source, self._cluster, self._user = select(kubeconfig, context) if context else in_cluster()
        self.server = str(self._cluster.get("server") or "").strip().rstrip("/")
        if urlsplit(self.server).scheme not in ("http", "https"):
            raise UsageError(
                f"{self._source}: the server of context {context} must be a URL such as https://host:6443."
            )
        self.tls_name: str | None = self._cluster.get("tls-server-name")
        self.proxy = self._cluster.get("proxy-url") or proxy_from_environment(self.server)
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

"""From a kubeconfig or a service account to a server, TLS settings, a proxy and a credential."""

import base64
import re
import ssl
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from harness.core.errors import UsageError
from harness.core.secrets import protect
from harness.kube.api.credential_plugin import ask_plugin
from harness.kube.api.kubeconfig import in_cluster, select
from harness.kube.api.proxy import proxy_from_environment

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

    def __init__(self, kubeconfig: Path | None, context: str | None, timeout: float = 30) -> None:
        self._timeout = timeout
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

        user, expires = {key: value for key, value in self._user.items() if key != "exec"}, None
        if "exec" in self._user and not user.keys() & {"token", "tokenFile", "auth-provider"}:
            given, expires = ask_plugin(self._user["exec"], self._cluster, self.context, self._timeout)
            user |= given
        config = {
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "clusters": [{"name": "it", "cluster": self._cluster}],
            "users": [{"name": "it", "user": user}],
        }
        settings = Configuration()
        # The keys are on disk only while they are loaded, so that kill -9 leaves none.
        with _library_lock, tempfile.TemporaryDirectory(prefix="mlconform-keys-") as folder:
            try:
                loader = kube_config.KubeConfigLoader(config, "it", temp_file_path=folder)
                loader.load_and_set(settings)
                tls = _tls(settings)
            except (ConfigException, ValueError, OSError) as error:
                raise UsageError(f"{self._source}: context {self.context} cannot be used: {error}") from None
        authorization = settings.api_key.get("BearerToken", "").strip() or None
        if authorization:
            protect(authorization.partition(" ")[2])
        if expiry := getattr(loader, "expiry", None):
            expires = expiry.timestamp()
        return Credential(tls, authorization, expires)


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

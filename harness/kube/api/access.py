"""From a kubeconfig or a service account to a server, TLS settings, a proxy and a credential."""

import base64
import ssl
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from harness.core.errors import UsageError
from harness.core.secrets import protect
from harness.core.user_values import conceal_values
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
        user, expires = {key: value for key, value in self._user.items() if key != "exec"}, None
        if "exec" in self._user and not user.keys() & {"token", "tokenFile", "auth-provider"}:
            given, expires = ask_plugin(self._user["exec"], self._cluster, self.context, self._timeout)
            user |= given
        try:
            authorization, expires = _from_provider(user) if "auth-provider" in user else (None, expires)
            authorization = authorization or _authorization(user)
            tls = _tls(self._cluster, user) if self.server.startswith("https") else _tls({}, {})
        except (ValueError, OSError) as error:
            raise UsageError(f"{self._source}: context {self.context} cannot be used: {error}") from None
        if authorization:
            protect(authorization.partition(" ")[2])
        return Credential(tls, authorization, expires)


def _from_provider(user: dict[str, Any]) -> tuple[str | None, float | None]:
    """Only OIDC and its like need the client library, which takes a fifth of a second to import."""
    from kubernetes.client import Configuration
    from kubernetes.config import ConfigException, kube_config

    config = {
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [{"name": "it", "cluster": {}}],
        "users": [{"name": "it", "user": {"auth-provider": user["auth-provider"]}}],
    }
    settings = Configuration()
    try:
        loader = kube_config.KubeConfigLoader(config, "it")
        loader.load_and_set(settings)
    except ConfigException as error:
        raise ValueError(error) from None
    expiry = getattr(loader, "expiry", None)
    return settings.api_key.get("BearerToken"), expiry and expiry.timestamp()


def _authorization(user: dict[str, Any]) -> str | None:
    token = user.get("token") or ("tokenFile" in user and Path(user["tokenFile"]).read_text())
    if token:
        return f"Bearer {token}".strip()
    return f"Basic {_basic_login(user)}" if user.keys() >= {"username", "password"} else None


def _basic_login(user: dict[str, Any]) -> str:
    return base64.b64encode(f"{user.get('username')}:{user['password']}".encode()).decode()


def _tls(cluster: dict[str, Any], user: dict[str, Any]) -> ssl.SSLContext:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # `ssl` loads keys from files alone. They are there only meanwhile, so that kill -9 leaves none.
    with tempfile.TemporaryDirectory(prefix="mlconform-keys-") as folder:

        def file_of(entry: dict[str, Any], key: str) -> Path | None:
            if data := entry.get(f"{key}-data"):
                Path(folder, key).write_bytes(base64.b64decode(data))
                return Path(folder, key)
            return Path(entry[key]).resolve(strict=True) if key in entry else None

        if cluster.get("insecure-skip-tls-verify"):
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        elif authority := file_of(cluster, "certificate-authority"):
            tls.load_verify_locations(authority)
        else:
            tls.load_default_certs()
        if certificate := file_of(user, "client-certificate"):
            tls.load_cert_chain(certificate, file_of(user, "client-key"))
    return tls


def _protect_secrets(user: dict[str, Any]) -> None:
    for holder in (user, (user.get("auth-provider") or {}).get("config") or {}):
        for key in _SECRET_KEYS:
            if value := holder.get(key):
                protect(str(value))
    conceal_values(user.get("exec"))
    if user.get("password"):
        protect(_basic_login(user))

"""Has the `kubernetes` client turn a context into a token and a pool of connections."""

import os
import ssl
import sys
import threading
from base64 import b64decode
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryFile
from urllib.parse import unquote, urlsplit

import urllib3
from kubernetes.client import Configuration
from kubernetes.client.rest import RESTClientObject, should_bypass_proxies
from kubernetes.config import ConfigException
from kubernetes.config.kube_config import FileOrData, KubeConfigLoader

from harness import __version__
from harness.core.errors import UsageError
from harness.core.secrets import protect
from harness.core.support.nested import dig
from harness.core.user_values import conceal_values
from harness.kube.api.credential_plugin import ask_plugin
from harness.kube.api.kubeconfig import Entry, find_context

_SECRETS_OF_A_USER = ("token", "password", "client-key-data")
_SECRETS_OF_A_PROVIDER = ("id-token", "refresh-token", "access-token", "client-secret")
_OPEN_FILES = "/proc/self/fd" if sys.platform == "linux" else "/dev/fd"


@dataclass(frozen=True)
class Credential:
    tls: ssl.SSLContext
    authorization: str | None
    expires: float | None
    pool: urllib3.PoolManager


class Access:
    """The kubeconfig is read and checked here, once. Every copy of a client shares the credential in use."""

    def __init__(self, kubeconfig: Path | None, context: str | None, timeout: float = 30) -> None:
        self._found = found = find_context(kubeconfig, context)
        self._timeout = timeout
        self._lock = threading.Lock()
        self._current: Credential | None = None
        self.context = found.name
        self.server = str(found.cluster.get("server") or "").strip().rstrip("/")
        if urlsplit(self.server).scheme not in ("http", "https"):
            raise UsageError(
                f"{found.source}: the server of context {context} must be a URL such as https://host:6443."
            )
        self.proxy: str | None = found.cluster.get("proxy-url") or _proxy_from_environment(self.server)
        self._proxy = urlsplit(self.proxy or "")
        secrets = [self._proxy.password, unquote(self._proxy.password or "")]
        secrets += [dig(found.user, "auth-provider", "config", key) for key in _SECRETS_OF_A_PROVIDER]
        for secret in filter(None, [*secrets, *map(found.user.get, _SECRETS_OF_A_USER)]):
            protect(str(secret))
        conceal_values(found.user.get("exec"))

    @property
    def route(self) -> str:
        address = f"{self._proxy.scheme}://{self._proxy.netloc.rpartition('@')[2]}"
        return f"through {address}" if self.proxy else "direct, no proxy"

    def identity(self, credential: Credential) -> list[tuple[str, str]]:
        """The headers that say who calls."""
        pairs = [("User-Agent", f"mlconform/{__version__}"), ("Authorization", credential.authorization)]
        pairs += [("Impersonate-User", self._found.user.get("as"))]
        pairs += [("Impersonate-Group", group) for group in self._found.user.get("as-groups", [])]
        return [(name, value) for name, value in pairs if value]

    def credential(self, now: float = 0, refused: Credential | None = None) -> Credential:
        """The one in use, renewed if it has expired by `now` or was just `refused`."""
        with self._lock:
            held = self._current
            if held is None or held is refused or (held.expires and held.expires <= now):
                held = self._current = self._log_in()
            return held

    def _log_in(self) -> Credential:
        found, expires = self._found, None
        user = {key: value for key, value in found.user.items() if key != "exec"}
        if "exec" in found.user and not user.keys() & {"token", "tokenFile", "auth-provider"}:
            given, expires = ask_plugin(found.user["exec"], found.cluster, self.context, self._timeout)
            user |= given
        # The library sends these as Latin-1, and kubectl as UTF-8.
        user |= {key: str(user[key]).encode().decode("latin-1") for key in {"username", "password"} & {*user}}
        settings = Configuration(self.server, tls_server_name=found.cluster.get("tls-server-name"))
        try:
            # It gets no cluster, since it would then keep the keys in temporary files, which kill -9 leaves.
            loader = KubeConfigLoader(replace(found, cluster={}, user=user).as_kubeconfig())
            loader.load_and_set(settings)
            tls = _tls(found.cluster, user) if self.server.startswith("https") else _tls({}, {})
        except (ConfigException, ValueError, OSError) as error:
            raise UsageError(f"{found.source}: context {self.context} cannot be used: {error}") from None
        authorization = settings.api_key.get("BearerToken", "").strip()
        protect(authorization.partition(" ")[2])
        expires = loader.expiry.timestamp() if hasattr(loader, "expiry") else expires
        return Credential(tls, authorization or None, expires, self._pool(settings, tls))

    def _pool(self, settings: Configuration, tls: ssl.SSLContext) -> urllib3.PoolManager:
        urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
        login = self._proxy.username and unquote(f"{self._proxy.username}:{self._proxy.password or ''}")
        settings.proxy, settings.no_proxy = self.proxy, None
        settings.proxy_headers = urllib3.make_headers(proxy_basic_auth=login)
        settings.retries, settings.connection_pool_maxsize = False, 16
        settings.verify_ssl = tls.check_hostname
        pool: urllib3.PoolManager = RESTClientObject(settings).pool_manager
        pool.connection_pool_kw["ssl_context"] = tls
        return pool


def _proxy_from_environment(server: str) -> str | None:
    """kubectl's rule: the scheme's proxy variable, except for loopback and whatever NO_PROXY lists."""
    variable = f"{urlsplit(server).scheme}_proxy"
    proxy = os.environ.get(variable.upper()) or os.environ.get(variable)
    exempt = (os.environ.get("NO_PROXY") or os.environ.get("no_proxy") or "").replace("*.", ".")
    if not proxy or should_bypass_proxies(server, f"localhost,127.0.0.0/8,::1,{exempt}"):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _pem(entry: Entry, key: str) -> bytes:
    return b64decode(FileOrData(entry, key).as_data() or "")


def _tls(cluster: Entry, user: Entry) -> ssl.SSLContext:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if cluster.get("insecure-skip-tls-verify"):
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    elif cluster.keys() & {"certificate-authority", "certificate-authority-data"}:
        tls.load_verify_locations(cadata=_pem(cluster, "certificate-authority").decode("ascii", "ignore"))
    else:
        tls.load_default_certs()
    if user.keys() & {"client-certificate", "client-certificate-data"}:
        certificate = _pem(user, "client-certificate")
        # `ssl` loads keys from files alone. These have no name, so kill -9 leaves nothing.
        with TemporaryFile() as chain, TemporaryFile() as key:
            os.pwrite(chain.fileno(), certificate, 0)
            os.pwrite(key.fileno(), _pem(user, "client-key") or certificate, 0)
            tls.load_cert_chain(f"{_OPEN_FILES}/{chain.fileno()}", f"{_OPEN_FILES}/{key.fileno()}")
    return tls

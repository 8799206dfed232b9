"""Instant queries to a Prometheus API, through the API server or at the target's URL."""

import ssl
from dataclasses import dataclass

from harness.core.clients.hosts import is_loopback
from harness.core.errors import Inconclusive
from harness.core.secrets import redact
from harness.core.support.nested import dig
from harness.core.target import Target
from harness.kube.api.client import KubeClient
from harness.kube.objects import Object
from harness.kube.operators.prometheus.keys import MonitoringKeys


@dataclass(frozen=True)
class Series:
    name: str
    labels: dict[str, str]
    value: float


class PrometheusApi:
    """`service` is `namespace/name:port[/path]`, and is not used if the target gives a URL."""

    def __init__(self, client: KubeClient, target: Target, service: str | None) -> None:
        assert target.cluster
        self._client = client
        self._target = target
        self._settings = target.cluster.of(MonitoringKeys).monitoring
        self._service = service or ""

    def query(self, expression: str) -> list[Series]:
        reply = self._at_url(expression) if self._settings.url else self._through_server(expression)
        if not isinstance(reply, dict) or reply.get("status") != "success":
            words = redact(str(reply))[:300]
            raise Inconclusive(f"The monitoring system's reply is not Prometheus's: {words}")
        return [
            Series(each["metric"].pop("__name__", ""), each["metric"], float(each["value"][1]))
            for each in dig(reply, "data", "result", default=[])
        ]

    def _through_server(self, expression: str) -> Object:
        namespace, name, path = (*self._service.split("/", 2), "")[:3]
        root = f"/api/v1/namespaces/{namespace}/services/{name}/proxy/{path}".rstrip("/")
        return self._client.impatient().send("GET", f"{root}/api/v1/query", query=expression)

    def _at_url(self, expression: str) -> object:
        import httpx  # every run loads every operator, and this would add 0.1 s to its start

        settings = self._settings
        token = self._target.secret(settings.token_env) if settings.token_env else None
        url = httpx.URL(f"{settings.url}/api/v1/query", params={"query": expression})
        try:
            verify = url.scheme == "https" and ssl.create_default_context(cafile=settings.ca_file)
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            proxied, timeout = not is_loopback(url.host), self._client.timeout
            reply = httpx.get(url, headers=headers, verify=verify, timeout=timeout, trust_env=proxied)
            if not reply.is_success:
                message = f"{settings.url}: HTTP {reply.status_code}: {redact(reply.text)[:300]}"
                raise Inconclusive(message, code="credentials" if reply.status_code in (401, 403) else "api")
            return reply.json()
        except (httpx.HTTPError, OSError, ValueError) as error:
            raise Inconclusive(f"{settings.url}: {redact(str(error))}", code="api") from None

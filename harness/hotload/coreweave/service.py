"""The routes of `/v1alpha1/inference`."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any
from urllib.parse import quote
from uuid import uuid4

from pydantic import TypeAdapter, ValidationError

from harness.core import Failure, Inconclusive, Missing, Skip, UsageError, dig
from harness.core.clients.http import Api
from harness.core.clients.storage import Bucket
from harness.core.target import Target
from harness.core.target.fields import Url
from harness.core.user_values import conceal_values
from harness.hotload.coreweave.replies import as_deployment, as_load, as_replica, as_resource
from harness.hotload.coreweave.request import read_request
from harness.hotload.errors import Code, Refused, error_of, tolerating
from harness.hotload.hosted.service import (
    DEPLOYMENT,
    DeploymentState,
    HostedResource,
    Load,
    Replica,
    Service,
    wait_ready,
)
from harness.hotload.publishing import Snapshot

GATEWAY = "gateway"
_LARGEST_PAGE = 1000


class _Api(Api):
    def _protect(self, reply: Any) -> None:
        conceal_values(reply)


def _url_from(variable: str, default: str) -> str:
    if not (value := os.environ.get(variable, "").strip()):
        return default
    try:
        return TypeAdapter[str](Url).validate_python(value)
    except ValidationError:
        raise UsageError(
            f"{variable} must be a URL that starts with https:// and holds no password."
        ) from None


class CoreWeave(Service):
    title = "CoreWeave Dedicated Inference v1alpha1"
    kinds = (DEPLOYMENT, GATEWAY)

    def __init__(self, target: Target, token: str | None, attempts: int) -> None:
        super().__init__(target, token, attempts)
        origin = self.settings.api_url or _url_from("COREWEAVE_API_URL", "https://api.coreweave.com")
        self.scope = origin.removesuffix("/v1alpha1/inference")
        self.storage = self.settings.storage
        if self.storage and not self.storage.endpoint:
            endpoint = _url_from("CW_S3_ENDPOINT", "") or Bucket(target, self.storage).configured_endpoint()
            self.storage = self.storage.model_copy(update={"endpoint": endpoint or "https://cwobject.com"})

    @cached_property
    def _api(self) -> Api:
        timeout = self.target.deadline("request").seconds
        base = f"{self.scope}/v1alpha1/inference"
        return _Api(base, self.token, timeout=timeout, error_of=error_of, attempts=self.attempts)

    @cached_property
    def _request(self) -> dict[str, Any]:
        if self.settings.request is None:
            raise Skip(Missing.NOT_CONFIGURED, "No deployment request is named", "Set hotload.request.")
        return read_request(self.settings.request)

    @property
    def _zone(self) -> str:
        if zone := self.settings.zone or (self.storage and self.storage.region):
            return zone
        raise UsageError(f"{self.target.file}: hotload.zone: is missing. Name the zone to deploy in.")

    def close(self) -> None:
        if api := self.__dict__.pop("_api", None):
            api.close()

    def blueprint(self, name: Callable[[str], str], *, hot_load: bool = True) -> list[HostedResource]:
        """A gateway and a model name of its own keep a deployment away from anybody else's traffic."""
        request = self._request
        routing = {"coreWeaveAuth": {}, "bodyBasedRouting": {"apiType": "API_TYPE_OPENAI"}}
        gateway = HostedResource(GATEWAY, "", "", {"zones": [self._zone], **routing})
        gateway = self.renamed(gateway, str(uuid4()), name("gw"))
        body = {key: value for key, value in request.items() if key not in ("hotLoad", "disabled")}
        called = name("dep")
        body |= {"gatewayIds": [gateway.id], "model": {**request["model"], "name": called}}
        body.setdefault("traffic", {"weight": 100})
        if hot_load and self.storage:
            body["hotLoad"] = {"bucket": self.storage.bucket, "transitionMode": "TRANSITION_MODE_ASYNC"}
            if prefix := self.storage.prefix.strip("/"):
                body["hotLoad"]["pathPrefix"] = prefix
        gpus = request["resources"]["gpuCount"] * request["autoscaling"]["max"]
        return [gateway, self.renamed(HostedResource(DEPLOYMENT, "", "", body, gpus), str(uuid4()), called)]

    def renamed(self, resource: HostedResource, id: str, name: str) -> HostedResource:
        return replace(resource, id=id, name=name, body={**resource.body, "id": id, "name": name})

    def not_offered(self) -> str | None:
        zones = dig(self._api.call("GET", "gateways/parameters"), "zones")
        options, runtime = self._api.call("GET", "deployments/parameters"), self._request["runtime"]
        engines = dig(options, "runtimeParameters", "runtimeEngineOptions")
        types = dig(options, "resourceParameters", "instanceTypes")
        for what, asked, offered in (
            ("zone", self._zone, zones),
            ("instance type", self._request["resources"]["instanceType"], types),
            ("engine", runtime["engine"], engines),
            ("engine version", runtime.get("version"), dig(engines, runtime["engine"], "versions")),
        ):
            if asked and offered and all(isinstance(one, str) for one in offered) and asked not in offered:
                return f"The API does not offer {what} {asked}. It offers {', '.join(offered)}"
        return None

    def submit(self, resource: HostedResource) -> None:
        try:
            self._api.call("POST", f"{resource.kind}s", resource.body)
        except Refused as refusal:
            if "hot-load is not enabled" in refusal.words:
                raise Skip(Missing.ABSENT, refusal.words, "Ask CoreWeave to enable it.") from None
            raise

    def wait_usable(self, resource: HostedResource) -> None:
        if resource.kind == GATEWAY:  # it has a deployment's statuses
            deadline = self.target.deadline("hotload.gateway")
            wait_ready("the gateway", lambda: as_deployment(self._get(GATEWAY, resource.id)), deadline)

    def with_another_replica(self, deployment: HostedResource) -> HostedResource:
        scaling = deployment.body["autoscaling"]
        count = scaling["max"] + 1  # the autoscaler may already have reached its most
        body = deployment.body | {"autoscaling": scaling | {"min": count, "max": count}}
        return replace(deployment, body=body, gpus=count * body["resources"]["gpuCount"])

    def update(self, resource: HostedResource) -> None:
        self._api.call("PATCH", f"{resource.kind}s/{quote(resource.id, safe='')}", resource.body)

    def read(self, kind: str, id: str) -> HostedResource | None:
        with tolerating(Code.NOT_FOUND):
            return as_resource(kind, self._get(kind, id))
        return None

    def resources(self, kind: str) -> list[HostedResource]:
        return [as_resource(kind, item) for item in self._items(kind)]

    def delete(self, resource: HostedResource) -> None:
        with tolerating(Code.NOT_FOUND):
            self._api.call("DELETE", f"{resource.kind}s/{quote(resource.id, safe='')}")

    def deployment(self, id: str) -> DeploymentState:
        return as_deployment(self._get(DEPLOYMENT, id))

    def deployments(self) -> list[DeploymentState]:
        return [as_deployment(item) for item in self._items(DEPLOYMENT)]

    def rivals(self, deployment: DeploymentState) -> list[str]:
        gateway = self._gateway_of(deployment)
        beside = map(as_deployment, self._items(DEPLOYMENT, parentGatewayId=gateway))
        return [one.name for one in beside if one.model == deployment.model and one.id != deployment.id]

    def endpoint(self, deployment: DeploymentState) -> str | None:
        endpoints = dig(self._get(GATEWAY, self._gateway_of(deployment)), "status", "endpoints")
        if not endpoints:
            return None
        return str(endpoints[0] if "://" in endpoints[0] else f"https://{endpoints[0]}")

    def submit_load(self, id: str, deployment: str, snapshot: Snapshot, *, reset_cache: bool) -> None:
        body: dict[str, Any] = {
            "hotLoadId": id,
            "deploymentId": deployment,
            "identity": snapshot.identity,
            "type": "SNAPSHOT_TYPE_INCREMENTAL" if snapshot.previous else "SNAPSHOT_TYPE_FULL",
            "promptCachePolicy": f"PROMPT_CACHE_POLICY_{'RESET_ALL' if reset_cache else 'PRESERVE'}",
        }
        if snapshot.previous:
            body["incrementalSnapshotMetadata"] = {
                "previousSnapshotIdentity": snapshot.previous,
                "compressionFormat": "COMPRESSION_FORMAT_ZSTD",
                "checksumFormat": "CHECKSUM_FORMAT_ADLER32",
            }
        self._api.call("POST", "hotLoads", body)

    def load(self, id: str) -> Load:
        return as_load(self._get("hotLoad", id))

    def loads(self, deployment: str, page_size: int | None = None) -> list[Load]:
        pages = self._pages("hotLoads", "hotLoads", page_size, parentDeploymentId=deployment)
        return [as_load(item) for item in pages]

    def replicas(self, load: str, page_size: int | None = None) -> list[Replica]:
        pages = self._pages(f"hotLoads/{quote(load, safe='')}/replicas", "replicas", page_size)
        return [as_replica(item) for item in pages]

    def _gateway_of(self, deployment: DeploymentState) -> str:
        if gateways := dig(deployment.raw, "spec", "gatewayIds"):
            return str(gateways[0])
        raise Inconclusive(f"Deployment {deployment.name} has no gateway to ask it through.")

    def _object(self, path: str, **params: Any) -> dict[str, Any]:
        reply = self._api.call("GET", path, params=params or None)
        if not isinstance(reply, dict):
            raise Inconclusive(f"GET {path} at {self.scope} did not return a JSON object.", code="api")
        return reply

    def _get(self, kind: str, id: str) -> dict[str, Any]:
        found = self._object(f"{kind}s/{quote(id, safe='')}").get(kind)
        if not isinstance(found, dict):
            raise Inconclusive(f"The reply about {kind} {id} has no `{kind}` in it.", code="api")
        return found

    def _items(self, kind: str, **params: str) -> list[Any]:
        return list(self._object(f"{kind}s", **params).get("items") or [])

    def _pages(self, path: str, field: str, size: int | None, **params: Any) -> list[Any]:
        params["maxPageSize"] = size or _LARGEST_PAGE
        items: list[Any] = []
        tokens: set[str] = set()
        while True:
            page = self._object(path, **params)
            items += page.get(field) or []
            if not (token := page.get("nextPageToken")):
                return items
            if token in tokens:
                raise Failure(f"GET {path} gave the page token {token!r} twice, so the list never ends")
            tokens.add(token)
            params["pageToken"] = token

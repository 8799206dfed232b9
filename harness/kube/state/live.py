"""The state of a running cluster, read as it is asked for. Its client sends no write."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any

from harness.core.support.nested import dig
from harness.core.target import Target
from harness.kube.api.client import KubeClient, KubeError
from harness.kube.api.discovery import Kind
from harness.kube.api.kubeconfig import find_context
from harness.kube.inspection import Inspection
from harness.kube.inventory.objects import CONFIG_MAP, GroupKind, KubeObject
from harness.kube.objects import Object, name_of
from harness.kube.operator import inspection_of, routes_for
from harness.kube.operators.kueue import probes
from harness.kube.operators.kueue.keys import KueueKeys
from harness.kube.operators.kueue.names import GROUP
from harness.kube.state import fields, kinds
from harness.kube.state.state import NODE_IS_COMING, Header, Match, State, Unread, controller_of, kind_in

_EVENTS = ("type=Warning", *(f"reason={reason}" for reason in NODE_IS_COMING))
_MOST_IN_A_SELECTOR = 100
_MOST_WARNED_OF = 20


class LiveState(State):
    def __init__(self, client: KubeClient, target: Target) -> None:
        assert target.cluster
        self._client, self._target = client.read_only([]), target
        self._settings = target.cluster
        self._routes = routes_for(target.cluster, self._client)
        super().__init__(Header(), client.server_time())
        self._answers: dict[tuple[GroupKind, str, str], list[KubeObject] | str] = {}
        self._served: dict[GroupKind, Kind | None] = {}
        self._work_loaded: set[str] = set()

    @property
    def home(self) -> str:
        return self.once("home", self._own_namespace)

    def _own_namespace(self) -> str:
        settings = self._settings
        context = None if settings.in_cluster else settings.context
        return settings.namespace or find_context(settings.kubeconfig, context).namespace or "default"

    @cached_property
    def _inspection(self) -> Inspection:
        return inspection_of(self._client, self._target)

    @property
    def versions(self) -> dict[str, str]:
        return self._inspection.facts.versions

    @property
    def down(self) -> dict[str, str]:
        return self.once("down", self._dead_controllers)

    def _dead_controllers(self) -> dict[str, str]:
        deployments = self._inspection.controller_deployments
        down = {
            key: f"Deployment {one['metadata']['namespace']}/{name_of(one)} has no available replica"
            for key, one in deployments.items()
            if not dig(one, "status", "availableReplicas")
        }
        if probes.CONTROLLER.key not in deployments and (words := self._failed_conversion()):
            down[probes.CONTROLLER.key] = words
        return down

    def _failed_conversion(self) -> str | None:
        """Kueue converts between its versions itself, so a read in the other one shows whether it answers."""
        spoken, served = self.served(kinds.LOCAL_QUEUE), self._routes.groups.get(GROUP, [])
        other = next((one for one in ("v1beta1", "v1beta2") if spoken and one != spoken.version), None)
        if not spoken or other not in served:
            return None
        try:
            for queue in self.at_hand(kinds.LOCAL_QUEUE)[:1] or islice(
                self._ask(kinds.LOCAL_QUEUE, "", noted=False), 1
            ):
                path = self._routes.path(replace(spoken, version=other), queue.namespace, queue.name)
                self._client.impatient().get(path)
        except (KubeError, Unread) as error:
            return error.words if isinstance(error, KubeError) and error.dead_webhook else None
        return None

    @property
    def configuration(self) -> dict[str, Any] | None:
        tried = self._configuration or kinds.qualified(kinds.CONFIGURATION) in self.header.unread
        if not tried and self.served(kinds.CLUSTER_QUEUE):
            self._read_configuration()
        return super().configuration

    def _read_configuration(self) -> None:
        inspection, name = self._inspection, kinds.qualified(kinds.CONFIGURATION)
        try:
            if (found := probes.configuration(inspection)) is None:
                self.header.unread[name] = probes.kueue_config(inspection).evidence
                return
            self.configure(fields.kept(found, fields.CONFIGURATION, lenient=True))
            deployment = inspection.controller_deployments.get(probes.CONTROLLER.key)
            named = inspection.settings.of(KueueKeys).kueue.namespace
            place = dig(deployment, "metadata", "namespace") or named or "kueue-system"
            if holder := inspection.get("ConfigMap", place, probes.USUAL_CONFIG_MAP):
                self.config_map = KubeObject(CONFIG_MAP, fields.allowed_fields(CONFIG_MAP, holder), place)
        except KubeError as error:
            if self._configuration is None:
                self.header.unread[name] = error.words

    def served(self, kind: GroupKind) -> Kind | None:
        """None if discovery says that the server has no such kind."""
        if kind not in self._served:
            in_group = self._routes.kinds_in(kind.group)
            self._served[kind] = next((one for one in in_group if one.name == kind.name), None)
        return self._served[kind]

    def kinds_called(self, word: str) -> list[GroupKind]:
        word, _, group = word.lower().partition(".")
        found = []
        for each, versions in self._routes.groups.items():
            with suppress(KubeError):  # another group's dead API server says nothing about this kind
                path = f"/apis/{each}/{versions[0]}" if each else "/api/v1"
                listing = self._client.impatient().get(path) if each.startswith(group) else None
                for one in dig(listing, "resources", default=[]):
                    names = (one["kind"].lower(), one["name"], *(one.get("shortNames") or ()))
                    if word in names and one["namespaced"] and "/" not in one["name"]:
                        found.append(kind_in({"apiVersion": f"{each}/", "kind": one["kind"]}))
        return found

    def warned_of(self, kind: GroupKind, namespace: str) -> Iterator[KubeObject]:
        path = self._routes.path("Event", namespace)
        with suppress(KubeError, Unread):
            selector = f"type=Warning,involvedObject.kind={kind.name}"
            events = [] if self.covers(kind, namespace) else self._client.items(path, fieldSelector=selector)
            for event in islice(events, _MOST_WARNED_OF):
                yield from filter(None, [self.get(kind, event["involvedObject"]["name"], namespace)])

    def get(self, kind: GroupKind, name: str, namespace: str = "") -> KubeObject | None:
        if (
            self.covers(kind, namespace)
            or (namespace if kind.namespaced else "", name) in self._objects[kind]
        ):
            return super().get(kind, name, namespace)
        return next(iter(list(self._ask(kind, namespace, name=name))), None)

    def find(self, kind: GroupKind, namespace: str = "", match: Match | None = None) -> Iterator[KubeObject]:
        if self.covers(kind, namespace):
            return super().find(kind, namespace, match)
        return self._matching(kind, namespace, match) if match else self._ask(kind, namespace)

    def _matching(self, kind: GroupKind, namespace: str, match: Match) -> Iterator[KubeObject]:
        """A fresh listing decodes every object of the kind. The cache may lag, so its "none" is not believed."""
        cached = list(self._selected(kind, namespace, match, resourceVersion="0")) if match.few else []
        return iter(cached) if cached else self._selected(kind, namespace, match)

    def _selected(self, kind: GroupKind, namespace: str, match: Match, **query: str) -> Iterator[KubeObject]:
        values = sorted(match.values)
        if not match.is_field:
            for start in range(0, len(values), _MOST_IN_A_SELECTOR):
                some = ",".join(values[start : start + _MOST_IN_A_SELECTOR])
                yield from self._ask(
                    kind, namespace, "", True, labelSelector=f"{match.key} in ({some})", **query
                )
            return
        try:
            for value in values:
                yield from self._ask(kind, namespace, "", True, fieldSelector=f"{match.key}={value}", **query)
        except _NotSelectable:  # Kueue has that for Workloads only since 0.19
            every = () if query else self._ask(kind, namespace)
            yield from (obj for obj in every if match.value_in(obj) in values)

    def children(self, obj: KubeObject) -> list[KubeObject]:
        if obj.kind not in kinds.MAKES:
            self.load_work(obj.namespace)
            return super().children(obj)
        for kind, how in kinds.MAKES[obj.kind].items():
            if self.covers(kind, obj.namespace):
                continue
            if how == kinds.BY_NAME:
                self.get(kind, obj.name, obj.namespace)
            else:
                own = obj.get("spec", "selector", "matchLabels", default={})
                labels = own if how == kinds.BY_SELECTOR else {how: obj.name}
                selector = ",".join(f"{key}={value}" for key, value in labels.items())
                list(self._ask(kind, obj.namespace, labelSelector=selector or None))
        # Such an operator may work through kinds in between, as KServe does through Knative's.
        if obj.kind == kinds.INFERENCE_SERVICE and not self._children_at_hand(obj):
            self.load_work(obj.namespace)
        return self._children_at_hand(obj)

    def load(self, *wanted: GroupKind, namespace: str = "") -> None:
        for kind in wanted:
            name = kinds.qualified(kind)
            for place in dict.fromkeys([namespace, namespace or self.home] if kind.namespaced else [""]):
                if self.covers(kind, place):
                    break
                try:
                    for selector in _EVENTS if kind == kinds.EVENT else [None]:
                        list(self._ask(kind, place, noted=False, fieldSelector=selector))
                    self.header.listed[name] = place
                    break
                except Unread as unread:
                    self.header.unread.setdefault(name, unread.why)

    def load_work(self, namespace: str = "") -> None:
        if self._work_loaded & {"", namespace}:
            return
        self._work_loaded.add(namespace)
        wanted, tried = list(kinds.WORK), set(kinds.WORK)
        while wanted:
            self.load(*wanted, namespace=namespace)
            owners = {
                kind_in(one) for kind in wanted for obj in self.at_hand(kind) if (one := controller_of(obj))
            }
            wanted = sorted(kind for kind in owners - tried if kind.group)
            tried.update(wanted)

    def _ask(
        self, kind: GroupKind, namespace: str, name: str = "", noted: bool = True, **query: str | None
    ) -> Iterator[KubeObject]:
        """A page at a time, so a reader that has enough can stop. Whole answers and refusals are remembered."""
        key = (kind, namespace if kind.namespaced else "", json.dumps([name, query]))
        if key not in self._answers:
            found = []
            try:
                for body in self._bodies(kind, namespace, name, query):
                    if obj := self.add(kind, body):
                        found.append(obj)
                        yield obj
                self._answers[key] = found
                return
            except KubeError as error:
                if error.status == 400 and query.get("fieldSelector"):
                    raise _NotSelectable from None
                if error.status in (None, 401):  # then nothing else can be read either
                    raise
                self._answers[key] = error.words
        if isinstance(answer := self._answers[key], str):
            raise self._unread(kind, answer) if noted else Unread(kind, answer)
        yield from answer

    def _bodies(self, kind: GroupKind, namespace: str, name: str, query: Object) -> Iterator[Object]:
        if served := self.served(kind):
            path = self._routes.path(served, namespace, name)
            bodies = filter(None, [self._client.get(path)]) if name else self._client.items(path, **query)
            version = self._routes.api_version(served)
            yield from (body | {"apiVersion": version, "kind": kind.name} for body in bodies)


class _NotSelectable(Exception):
    pass

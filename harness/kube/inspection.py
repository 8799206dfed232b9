"""What probes are given."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from harness.core.capabilities import Capability, Need, State, absent, present, unknown
from harness.core.errors import Missing
from harness.core.support.nested import dig
from harness.core.target import Target
from harness.kube.api.client import KubeClient, KubeError
from harness.kube.api.discovery import Kind, Routes
from harness.kube.facts import Facts
from harness.kube.objects import Object, label, name_of

T = TypeVar("T")
Probe = Callable[["Inspection"], Capability]
_NAME_LABEL = "app.kubernetes.io/name"
# A case proves these for itself, so a user confined to a namespace need not see them first.
_PROVED_BY_CASES = (Need.PODS, Need.RWX_STORAGE, Need.TWO_NODES)
DEFAULT_ACCELERATOR_CAP = 4


@dataclass(frozen=True)
class Controller:
    """How to learn a controller's release, and whether it lives.

    `kind` is a small kind of its own, whose CRD may carry the release. Its Deployment has one of `labelled`
    as its `app.kubernetes.io/name`, and `named` in its name.
    """

    title: str
    kind: str
    labelled: Sequence[str]
    named: str = "controller"

    @property
    def key(self) -> str:
        return self.title.lower()


def not_set(need: str, key: str, what: str) -> Capability:
    return absent(need, f"The target sets no cluster.{key}", f"Set it to {what}.", Missing.NOT_CONFIGURED)


class Inspection:
    """One read-only view of a cluster, which every operator's probes share.

    `target` is the target and `settings` its `cluster` section. A probe keeps what cases need again in
    `facts.of(Class)`, and may add to `warnings`. `routes.serves(kind)` says whether the server has a kind,
    and `hidden` has the kinds that `listed` was refused.
    """

    def __init__(
        self,
        client: KubeClient,
        target: Target,
        routes: Routes,
        probes: Mapping[str, Probe],
        controllers: Sequence[Controller],
    ) -> None:
        assert target.cluster
        self.client = client
        self.target = target
        self.settings = target.cluster
        self.routes = routes
        self.capabilities: dict[str, Capability] = {}
        self.warnings: list[str] = []
        self.identity: dict[str, str] = {}
        self.hidden: list[str] = []  # the kinds that `listed` was refused
        self.capacity = 8  # how many cases may run at once
        self.controllers = [one for one in controllers if routes.serves(one.kind)]
        cap = self.settings.accelerator.max
        self.facts = Facts(
            served=dict(routes.served), accelerators=DEFAULT_ACCELERATOR_CAP if cap is None else cap
        )
        self._probes = probes
        self._remembered: dict[Callable[[Inspection], Any], Any] = {}

    def once(self, read: Callable[["Inspection"], T]) -> T:
        """What `read` returns for this inspection, read once however many probes ask."""
        if read not in self._remembered:
            self._remembered[read] = read(self)
        found: T = self._remembered[read]
        return found

    def capability(self, need: str) -> Capability:
        """What the probe of another capability finds."""
        if need not in self.capabilities:
            self.capabilities[need] = self._probe(need)
        return self.capabilities[need]

    def has(self, need: str) -> bool:
        """Whether that capability is present."""
        return self.capability(need).state is State.PRESENT

    def get(self, kind: str, namespace: str | None, name: str | None) -> Object | None:
        """One object, or None if the server has none of that name."""
        return self.client.get(self.routes.path(kind, namespace, name))

    def listed(self, kind: str, namespace: str | None = None, **query: Any) -> list[Object]:
        """The objects of a kind, with a query such as `labelSelector`. Empty if the server lacks the kind or
        refuses this user, so see `hidden` before you call anything absent.
        """
        try:
            served = self.routes.serves(kind)
            return list(self.client.items(self.routes.path(kind, namespace), **query)) if served else []
        except KubeError as error:
            if error.status not in (403, 404):
                raise
            self.hidden += [kind] if error.status == 403 else []
            return []

    def installed(self, need: str, controller: Controller, kind: str) -> Capability:
        """The capability `need`: absent if the server lacks the controller's `kind`, and dead if its
        Deployment has no available replica.
        """
        wanted = self.routes.kind(kind)
        group, version = wanted.group, self._version_of(wanted)
        if not self.has_kind(wanted):
            others = "" if version else ", ".join(self.routes.groups.get(group, []))
            evidence = f"The server has no {wanted.name} in {group}" + (f", only {others}" if others else "")
            return absent(need, evidence, f"Install {controller.title}.")
        deployment, release = (
            self.controller_deployments.get(controller.key),
            self.facts.versions.get(controller.key),
        )
        if deployment and not dig(deployment, "status", "availableReplicas"):
            evidence = f"Deployment {name_of(deployment)} has no available replica"
            return Capability(str(need), State.DEAD, evidence, release)
        return present(need, f"The server has {group}/{version}", release)

    def has_kind(self, kind: Kind) -> bool:
        """Whether the server has this very kind, and not only its group, in a version that the harness speaks."""
        version = self._version_of(kind)
        resources = self.client.send("GET", f"/apis/{kind.group}/{version}")["resources"] if version else []
        return any(resource["kind"] == kind.name for resource in resources)

    def _version_of(self, kind: Kind) -> str | None:
        if kind.version:
            return kind.version if kind.version in self.routes.groups.get(kind.group, []) else None
        return self.facts.served.get(kind.group)

    def named(self, need: str, kind: str, name: str, key: str) -> Capability:
        """The capability `need`: present if the object that the target's `cluster.<key>` names is there."""
        if self.get(kind, self.settings.namespace, name) is None:
            return absent(need, f"The server has no {kind} {name}", f"Create it, or correct cluster.{key}.")
        return present(need, f"{kind} {name}")

    @cached_property
    def controller_deployments(self) -> dict[str, Object]:
        # Each controller's, if it can be seen. Where it cannot, the cases find out whether it lives.
        by_label = {name: one for one in self.controllers for name in one.labelled}
        selector = f"{_NAME_LABEL} in ({','.join(by_label)})"
        return {
            controller.key: deployment
            for deployment in (self.listed("Deployment", labelSelector=selector) if by_label else [])
            if (controller := by_label[label(deployment, _NAME_LABEL)]).named in name_of(deployment)
        }

    def release_of(self, controller: Controller) -> str | None:
        pod = dig(self.controller_deployments.get(controller.key), "spec", "template", "spec")
        if tag := re.search(r":v?(\d+\.\d+[^@:/]*)", dig(pod, "containers", 0, "image", default="")):
            return tag[1]
        kind = self.routes.kind(controller.kind)
        with suppress(KubeError):
            path = self.routes.path("CustomResourceDefinition", None, f"{kind.plural}.{kind.group}")
            return label(self.client.metadata(path), "app.kubernetes.io/version").lstrip("v") or None
        return None

    def _probe(self, need: str) -> Capability:
        if need not in self._probes:
            return unknown(need, "no installed operator probes for it")
        try:
            return self._probes[need](self)
        except KubeError as error:
            confined = self.settings.queues is not None
            on_trust = need in self.target.capabilities or (confined and need in _PROVED_BY_CASES)
            if error.status == 403 and on_trust:
                return present(need, "Named by the target and hidden from this user; the cases find out")
            if error.status == 403 and confined:
                remedy = f"Grant that, or declare {need} under capabilities."
                return absent(need, error.words, remedy, Missing.NO_PERMISSION)
            return unknown(need, str(error))

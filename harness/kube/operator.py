"""What an operator tells the harness, and the installed ones. docs/extending/add-an-operator.md shows one."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from harness.core import registry
from harness.core.capabilities import Capability
from harness.core.cases.catalog import CaseSpec
from harness.core.target import Target
from harness.core.target.cluster import ClusterSection
from harness.core.target.fields import Section
from harness.kube.api.client import KubeClient
from harness.kube.api.discovery import Kind, Routes, choose_versions
from harness.kube.inspection import Controller, Inspection, Probe

T = TypeVar("T")


@dataclass(frozen=True)
class Grant:
    """`verbs`, with spaces between them, that a case needs on a kind, besides those that its `creates` and
    `changes` imply.

    It holds in the run's namespace, or in `namespace`, or `everywhere`. `doctor --rbac` prints an `optional`
    one, and its lack stops no case.
    """

    kind: str | Kind
    verbs: str
    subresource: str = ""
    name: str | None = None
    namespace: str | None = None
    everywhere: bool = False
    optional: bool = False


class Offer(Generic[T]):
    """Something that operators may give to whoever declared it, so that neither imports the other."""

    def of(self, value: T) -> tuple["Offer[T]", T]:
        """An entry for `Operator.offers`."""
        return self, value

    def given(self) -> list[T]:
        """What the installed operators give."""
        return [value for one in operators() for offer, value in one.offers if offer is self]


def _nothing(*_: object) -> tuple[()]:
    return ()


@dataclass(frozen=True)
class Operator:
    """What an operator tells the harness. Every field is optional, and [Adding an
    operator](extending/add-an-operator.md) explains each.
    """

    keys: type[Section] | None = None  # its own, under `cluster`; read them with `settings.of(keys)`
    kinds: Sequence[Kind] = ()
    # For each group, the versions that its templates speak, best first. Default: the server's choice.
    speaks: Callable[[ClusterSection], Mapping[str, Sequence[str]]] = lambda settings: {}
    controllers: Sequence[Controller] = ()
    probes: Mapping[str, Probe] = field(default_factory=dict)  # by capability
    lists: Mapping[str, Callable[[Inspection], list[str]]] = field(default_factory=dict)  # for `for_each`
    # After the probes, in every run: what else it learns, and its warnings.
    inspect: Callable[[Inspection], object] = _nothing
    blocker: Callable[[Inspection, CaseSpec], Capability | None] = lambda inspection, case: None
    grants: Callable[[CaseSpec, ClusterSection], Iterable[Grant]] = _nothing
    # The kinds in a case's `creates` for which the target lends an object of its own.
    lent: Callable[[CaseSpec, ClusterSection], Iterable[str]] = _nothing
    cluster_wide: Sequence[str] = ()  # the capabilities that a user confined to a namespace cannot have
    first_target: Callable[[Inspection], Iterable[str]] = _nothing  # lines under `cluster:`, for `init`
    # For `init`: the keys under `cluster` that the cluster calls for, on which other lines depend.
    first_keys: Callable[[Inspection], Mapping[str, Any]] = lambda inspection: {}
    harmless_warnings: Sequence[str] = ()  # the reasons of warning Events that explain nothing
    offers: Sequence[tuple[Offer[Any], Any]] = ()  # each made with `Offer.of`


def operators() -> list[Operator]:
    return list(registry.load_all(registry.OPERATORS).values())


def routes_for(
    settings: ClusterSection, client: KubeClient | None = None, served: Mapping[str, str] | None = None
) -> Routes:
    """With no client it knows only the declared kinds. `served` spares asking the server again."""
    spoken = {group: versions for one in operators() for group, versions in one.speaks(settings).items()}
    routes = Routes((kind for one in operators() for kind in one.kinds), spoken, served or {}, client)
    routes.served = served or choose_versions(routes.groups, spoken)
    return routes


def inspection_of(client: KubeClient, target: Target) -> Inspection:
    assert target.cluster
    probes = {name: probe for one in reversed(operators()) for name, probe in one.probes.items()}
    controllers = [controller for one in operators() for controller in one.controllers]
    inspection = Inspection(client, target, routes_for(target.cluster, client), probes, controllers)
    inspection.facts.versions["kubernetes"] = client.send("GET", "/version")["gitVersion"].lstrip("v")
    for controller in inspection.controllers:
        if release := inspection.release_of(controller):
            inspection.facts.versions[controller.key] = release
    return inspection

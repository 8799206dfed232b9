"""The tree of cohorts and queues, and Kueue's arithmetic of what each may use."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from decimal import ROUND_UP, Decimal
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from harness.core.support.nested import dig
from harness.kube.inventory.amounts import ZERO, amount_of
from harness.kube.inventory.objects import FieldRef, Inventory, KubeObject
from harness.queues.model.kinds import CLUSTER_QUEUE, COHORT, parent_key


class FlavorResource(NamedTuple):
    """One resource of one flavor, which is what quota is kept in."""

    flavor: str
    resource: str


@dataclass(frozen=True)
class QuotaRow:
    nominal: Decimal
    borrowing_limit: Decimal | None
    lending_limit: Decimal | None
    ref: FieldRef


class ResourceGroup(NamedTuple):
    resources: list[str]
    flavors: list[str]


def counted(resource: str, amount: Decimal) -> Decimal:
    """Kueue counts CPU in thousandths, and all else in whole units."""
    scale = 1000 if resource == "cpu" else 1
    return (amount * scale).to_integral_value(ROUND_UP) / scale


@dataclass(eq=False)
class QuotaNode:
    """A ClusterQueue or a cohort. A cohort that queues only name has no `obj`."""

    name: str
    obj: KubeObject | None
    parent: "QuotaNode | None" = None
    children: list["QuotaNode"] = field(default_factory=list)
    in_cycle: bool = False  # the cohorts above it form a cycle, so it is cut off from them

    @property
    def is_queue(self) -> bool:
        return self.obj is not None and self.obj.kind == CLUSTER_QUEUE

    @property
    def spec(self) -> FieldRef:
        assert self.obj
        return self.obj.at("spec")

    @property
    def parent_field(self) -> FieldRef:
        return self.spec.at(parent_key(self.spec.obj))

    def policy(self, *key: str) -> str:
        return str(dig(self.spec.value, "preemption", *key, default="Never"))

    @cached_property
    def groups(self) -> list[ResourceGroup]:
        written = self.obj.get("spec", "resourceGroups", default=[]) if self.obj else []
        return [
            ResourceGroup(one["coveredResources"], [each["name"] for each in one["flavors"]])
            for one in written
        ]

    @cached_property
    def flavors(self) -> list[str]:
        return [name for group in self.groups for name in group.flavors]

    @property
    def flavor_fields(self) -> list[FieldRef]:
        groups = self.spec.at("resourceGroups").each() if self.obj else []
        return [flavor for group in groups for flavor in group.at("flavors").each()]

    @cached_property
    def rows(self) -> dict[FlavorResource, QuotaRow]:
        rows = {}
        for flavor in self.flavor_fields:
            for ref in flavor.at("resources").each():
                row, name = ref.value, ref.value["name"]
                nominal, borrowing, lending = (
                    None if row.get(key) is None else counted(name, amount_of(row[key]))
                    for key in ("nominalQuota", "borrowingLimit", "lendingLimit")
                )
                rows[FlavorResource(flavor.value["name"], name)] = QuotaRow(
                    nominal or ZERO, borrowing, lending, ref
                )
        return rows

    @cached_property
    def nominal(self) -> dict[FlavorResource, Decimal]:
        return {fr: row.nominal for fr, row in self.rows.items()}

    @cached_property
    def resources(self) -> list[str]:
        return list(dict.fromkeys(fr.resource for fr in self.rows))

    def upwards(self) -> Iterator["QuotaNode"]:
        node: QuotaNode | None = self
        while node:
            yield node
            node = node.parent

    @cached_property
    def root(self) -> "QuotaNode":
        return list(self.upwards())[-1]

    @cached_property
    def members(self) -> list["QuotaNode"]:
        """Itself and everything under it."""
        return [self, *(member for child in self.children for member in child.members)]

    @property
    def peers(self) -> list["QuotaNode"]:
        """The other queues under its root."""
        return [one for one in self.root.members if one.is_queue and one is not self]

    @cached_property
    def _gathered(self) -> dict[FlavorResource, Decimal]:
        total = defaultdict(Decimal, self.nominal)
        for child in self.children:
            for fr, amount in child._gathered.items():
                total[fr] += amount - child.kept(fr)
        return dict(total)

    @cached_property
    def total(self) -> dict[FlavorResource, Decimal]:
        """The quota of itself and of everything under it, lent or not."""
        total = defaultdict(Decimal, self.nominal)
        for child in self.children:
            for fr, amount in child.total.items():
                total[fr] += amount
        return dict(total)

    def owned(self, fr: FlavorResource) -> Decimal:
        """Its own quota, and what its children lend."""
        return self._gathered.get(fr, ZERO)

    def kept(self, fr: FlavorResource) -> Decimal:
        """What it lends to nobody."""
        limit = self.rows[fr].lending_limit if fr in self.rows else None
        return ZERO if limit is None else max(ZERO, self.owned(fr) - limit)

    def lends(self, fr: FlavorResource) -> bool:
        return self.owned(fr) > self.kept(fr)

    def most(self, fr: FlavorResource) -> Decimal:
        """What it can use when nobody else uses anything."""
        return self.available(fr, {})

    def available(
        self, fr: FlavorResource, usage: Mapping[tuple["QuotaNode", FlavorResource], Decimal]
    ) -> Decimal:
        used, kept = usage.get((self, fr), ZERO), self.kept(fr)
        if self.parent is None:
            return self.owned(fr) - used
        from_above = max(ZERO, self.parent.available(fr, usage))
        if fr in self.rows and (limit := self.rows[fr].borrowing_limit) is not None:
            from_above = min(from_above, max(ZERO, self.owned(fr) - kept - max(ZERO, used - kept) + limit))
        return max(ZERO, kept - used) + from_above

    def take(
        self, fr: FlavorResource, amount: Decimal, usage: dict[tuple["QuotaNode", FlavorResource], Decimal]
    ) -> None:
        used = usage.get((self, fr), ZERO)
        usage[self, fr] = used + amount
        if self.parent and (beyond := amount - max(ZERO, self.kept(fr) - used)) > 0:
            self.parent.take(fr, beyond, usage)


# No real tree is this deep, so a walk that gets so far is going round.
MAX_LEVELS = 100


def quota_tree(inventory: Inventory) -> tuple[dict[str, QuotaNode], dict[str, QuotaNode]]:
    """The queues and the cohorts by name, linked."""
    queues = {obj.name: QuotaNode(obj.name, obj) for obj in inventory.of(CLUSTER_QUEUE)}
    cohorts = {obj.name: QuotaNode(obj.name, obj) for obj in inventory.of(COHORT)}
    declared = [*cohorts.values(), *queues.values()]
    for node in declared:
        if name := node.parent_field.value:
            node.parent = cohorts.setdefault(name, QuotaNode(name, None))
    for node in declared:
        node.in_cycle = any(islice(node.upwards(), MAX_LEVELS, None))
    for node in declared:
        if node.in_cycle:
            node.parent = None
        elif node.parent:
            node.parent.children.append(node)
    return queues, cohorts

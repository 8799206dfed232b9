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
from harness.kube.inventory.items import Inventory, Item, Spot
from harness.queues.setup.kinds import CLUSTER_QUEUE, COHORT, parent_field


class Pool(NamedTuple):
    """One resource of one flavor, which is what quota is kept in."""

    flavor: str
    resource: str


@dataclass(frozen=True)
class QuotaRow:
    nominal: Decimal
    borrowing_limit: Decimal | None
    lending_limit: Decimal | None
    spot: Spot


class ResourceGroup(NamedTuple):
    resources: list[str]
    flavors: list[str]


def counted(resource: str, amount: Decimal) -> Decimal:
    """Kueue counts CPU in thousandths, and all else in whole units."""
    scale = 1000 if resource == "cpu" else 1
    return (amount * scale).to_integral_value(ROUND_UP) / scale


@dataclass(eq=False)
class Holder:
    """A ClusterQueue or a cohort. A cohort that queues only name has no `item`."""

    name: str
    item: Item | None
    parent: "Holder | None" = None
    children: list["Holder"] = field(default_factory=list)
    in_cycle: bool = False  # the cohorts above it form a cycle, so it is cut off from them

    @property
    def is_queue(self) -> bool:
        return self.item is not None and self.item.kind == CLUSTER_QUEUE

    @property
    def spec(self) -> Spot:
        assert self.item
        return self.item.at("spec")

    @property
    def parent_spot(self) -> Spot:
        return self.spec.at(parent_field(self.spec.item))

    def policy(self, *key: str) -> str:
        return str(dig(self.spec.value, "preemption", *key, default="Never"))

    @cached_property
    def groups(self) -> list[ResourceGroup]:
        written = self.item.get("spec", "resourceGroups", default=[]) if self.item else []
        return [
            ResourceGroup(one["coveredResources"], [each["name"] for each in one["flavors"]])
            for one in written
        ]

    @cached_property
    def rows(self) -> dict[Pool, QuotaRow]:
        rows = {}
        for group in self.spec.at("resourceGroups").each() if self.item else ():
            for flavor in group.at("flavors").each():
                for spot in flavor.at("resources").each():
                    row = spot.value
                    nominal, borrowing, lending = (
                        None if row.get(key) is None else counted(row["name"], amount_of(row[key]))
                        for key in ("nominalQuota", "borrowingLimit", "lendingLimit")
                    )
                    rows[Pool(flavor.value["name"], row["name"])] = QuotaRow(
                        nominal or ZERO, borrowing, lending, spot
                    )
        return rows

    @cached_property
    def resources(self) -> list[str]:
        return list(dict.fromkeys(pool.resource for pool in self.rows))

    def upwards(self) -> Iterator["Holder"]:
        holder: Holder | None = self
        while holder:
            yield holder
            holder = holder.parent

    @cached_property
    def root(self) -> "Holder":
        return list(self.upwards())[-1]

    @cached_property
    def members(self) -> list["Holder"]:
        """Itself and everything under it."""
        return [self, *(member for child in self.children for member in child.members)]

    @cached_property
    def _gathered(self) -> dict[Pool, Decimal]:
        total = defaultdict(Decimal, {pool: row.nominal for pool, row in self.rows.items()})
        for child in self.children:
            for pool, amount in child._gathered.items():
                total[pool] += amount - child.kept(pool)
        return dict(total)

    def owned(self, pool: Pool) -> Decimal:
        """Its own quota, and what its children lend."""
        return self._gathered.get(pool, ZERO)

    def kept(self, pool: Pool) -> Decimal:
        """What it lends to nobody."""
        limit = self.rows[pool].lending_limit if pool in self.rows else None
        return ZERO if limit is None else max(ZERO, self.owned(pool) - limit)

    def most(self, pool: Pool) -> Decimal:
        """What it can use when nobody else uses anything."""
        return self.available(pool, {})

    def available(self, pool: Pool, usage: Mapping[tuple["Holder", Pool], Decimal]) -> Decimal:
        used, kept = usage.get((self, pool), ZERO), self.kept(pool)
        if self.parent is None:
            return self.owned(pool) - used
        from_above = self.parent.available(pool, usage)
        if pool in self.rows and (limit := self.rows[pool].borrowing_limit) is not None:
            from_above = min(from_above, self.owned(pool) - kept - max(ZERO, used - kept) + limit)
        return max(ZERO, kept - used) + from_above

    def take(self, pool: Pool, amount: Decimal, usage: dict[tuple["Holder", Pool], Decimal]) -> None:
        used = usage.get((self, pool), ZERO)
        usage[self, pool] = used + amount
        if self.parent and (beyond := amount - max(ZERO, self.kept(pool) - used)) > 0:
            self.parent.take(pool, beyond, usage)


# No real tree is this deep, so a walk that gets so far is going round.
MAX_LEVELS = 100


def holders_of(inventory: Inventory) -> tuple[dict[str, Holder], dict[str, Holder]]:
    """The queues and the cohorts by name, linked."""
    queues = {item.name: Holder(item.name, item) for item in inventory.of(CLUSTER_QUEUE)}
    cohorts = {item.name: Holder(item.name, item) for item in inventory.of(COHORT)}
    declared = [*cohorts.values(), *queues.values()]
    for holder in declared:
        if name := holder.parent_spot.value:
            holder.parent = cohorts.setdefault(name, Holder(name, None))
    for holder in declared:
        holder.in_cycle = any(islice(holder.upwards(), MAX_LEVELS, None))
    for holder in declared:
        if holder.in_cycle:
            holder.parent = None
        elif holder.parent:
            holder.parent.children.append(holder)
    return queues, cohorts

"""The same quotas and policies under other names, in cohorts of their own, open to one namespace."""

import re
from collections.abc import Iterator

from harness.core.support.nested import dig
from harness.kube.inventory.objects import KubeObject
from harness.kube.inventory.schema import known_part, unknown_fields
from harness.kube.objects import Object, condition, name_of
from harness.queues.findings import Finding, unchecked
from harness.queues.model import kinds
from harness.queues.model.quota import QuotaNode
from harness.queues.model.setup import NAME_LABEL, QueueSetup
from harness.queues.replay.stage import ReplayStage

# Each copied flavor gets this node label, by which a Workload can be held to one of them.
FLAVOR_LABEL = "mlconform.dev/flavor"
_MOST_NODE_LABELS = 8


def without_effects(obj: KubeObject) -> Object:
    """Its spec, less what acts on the world: an admission check may provision nodes or reach another cluster."""
    spec = dict(known_part(obj.get("spec") or {}, kinds.schema_of(obj)["spec"]))
    for key in ("admissionChecks", "admissionChecksStrategy", "topologyName"):
        spec.pop(key, None)
    return spec


def wait_judged(
    stage: ReplayStage, kind: str, namespace: str | None, selector: str, names: dict[str, bool]
) -> dict[str, Object]:
    """Each queue by `namespace/name` or name, once Kueue has said whether it is active. True means that it will be."""
    watch = stage.observer.watch(kind, stage.routes.path(kind, namespace), {"labelSelector": selector})

    def seen() -> dict[str, Object]:
        by_name = {
            "/".join(str(part) for part in (one["metadata"].get("namespace"), name_of(one)) if part): one
            for one in watch.live.values()
        }
        return {name: by_name.get(name, {}) for name in names}

    def is_judged(name: str, queue: Object) -> bool:
        return bool(condition(queue, "Active") or (not names[name] and condition(queue, "Active", "False")))

    def waiting() -> list[str]:
        return [name for name, queue in seen().items() if not is_judged(name, queue)]

    def last_seen() -> str:
        return "; ".join(
            f"{name}: {dig(condition(seen()[name], 'Active', 'False'), 'message', default='no status')}"
            for name in waiting()[:3]
        )

    def refused() -> bool:
        return any(condition(seen()[name], "Active", "False") for name in waiting())

    stage.answer(f"take up each {kind}", lambda: not waiting(), last_seen, refused)
    watch.close()
    return seen()


class QueueCopy:
    def __init__(self, setup: QueueSetup, stage: ReplayStage) -> None:
        self._setup, self._stage = setup, stage
        nodes = [*setup.cohorts.values(), *setup.queues.values()]
        flavors = dict.fromkeys(fr.flavor for node in nodes for fr in node.rows)
        self.flavors = {name: f"{stage.prefix}f{number}" for number, name in enumerate(flavors)}
        self.names = {
            one: f"{stage.prefix}{'q' if one.is_queue else 'c'}{number}" for number, one in enumerate(nodes)
        }
        self._originals = {copy: name for name, copy in self.flavors.items()}
        self._originals |= {copy: one.name for one, copy in self.names.items()}

    def make(self) -> None:
        setup, stage = self._setup, self._stage
        for name, copy in self.flavors.items():
            if flavor := setup.inventory.find(kinds.FLAVOR, name):
                spec = without_effects(flavor)
                if len(labels := spec.get("nodeLabels") or {}) < _MOST_NODE_LABELS:
                    spec["nodeLabels"] = labels | {FLAVOR_LABEL: copy}
                stage.create(kinds.FLAVOR, copy, spec)
        for node, copy in self.names.items():
            if node.obj:
                stage.create(node.obj.kind, copy, self._spec(node))
        for queue in setup.queues.values():
            stage.create(kinds.LOCAL_QUEUE, self.names[queue], {"clusterQueue": self.names[queue]})

    def wait_ready(self) -> None:
        stage = self._stage
        queues = self._setup.queues.values()
        active = {f"{stage.namespace}/{self.names[one]}": self._setup.is_active(one) for one in queues}
        wait_judged(stage, "LocalQueue", stage.namespace, stage.selector, active)

    def left_out(self) -> Iterator[Finding]:
        why = "It is newer than these rules, so the copy leaves it out."
        for obj in self._setup.inventory.of(kinds.CLUSTER_QUEUE, kinds.COHORT, kinds.FLAVOR):
            for ref, _ in unknown_fields(obj.at("spec"), kinds.schema_of(obj)["spec"]):
                yield unchecked(f"The field {ref.key[-1]}", why, ref)

    def in_original_names(self, words: str) -> str:
        copied = rf"{re.escape(self._stage.prefix)}[fqc]\d+"
        return re.sub(copied, lambda found: self._originals.get(found[0], found[0]), words)

    def _spec(self, node: QuotaNode) -> Object:
        obj, stage = node.spec.obj, self._stage
        spec, version = without_effects(obj), stage.api_version(obj.kind).rpartition("/")[2]
        if parent := spec.pop(kinds.parent_key(obj), None):
            spec[kinds.parent_key(obj, version)] = self.names[self._setup.cohorts[parent]]
        for flavor in (flavor for group in spec.get("resourceGroups", []) for flavor in group["flavors"]):
            flavor["name"] = self.flavors[flavor["name"]]
            # A manifest may write a quantity as a fraction, which the API takes only as text.
            flavor["resources"] = [
                {key: str(value) for key, value in row.items()} for row in flavor["resources"]
            ]
        if "weight" in spec.get("fairSharing", {}):
            spec["fairSharing"]["weight"] = str(spec["fairSharing"]["weight"])
        if version != "v1beta1":
            for key, value in spec.get("flavorFungibility", {}).items():
                spec["flavorFungibility"][key] = "MayStopSearch" if value in ("Borrow", "Preempt") else value
        if node.is_queue:
            spec["namespaceSelector"] = {"matchLabels": {NAME_LABEL: stage.namespace}}
        return spec

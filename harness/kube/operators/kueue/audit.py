"""Reads a cluster's own queues and InferenceServices, and lists what breaks each rule."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from decimal import Decimal
from functools import cached_property

from harness.core.errors import Failure, Missing, Skip
from harness.core.nested import dig
from harness.core.timeline import attach, not_checked, record
from harness.kube.labels import RUN_LABEL
from harness.kube.objects import Object, label, name_of, plain, quantity
from harness.kube.operators.kueue.config import charged, pods_ready_block
from harness.kube.operators.kueue.names import PRIORITY_LABEL, QUEUE_LABEL
from harness.kube.pods.cluster import Cluster


def _quotas(queue: Object) -> Iterator[tuple[str, Object]]:
    for group in dig(queue, "spec", "resourceGroups", default=[]):
        yield from ((flavor["name"], row) for flavor in group["flavors"] for row in flavor["resources"])


def _service_label(service: Object, key: str) -> str:
    return str(dig(service, "spec", "predictor", "labels", key) or label(service, key))


def _title(service: Object) -> str:
    return f"InferenceService {service['metadata']['namespace']}/{name_of(service)}"


class Audit:
    """Each rule yields its violations in words. Objects of the harness's own runs are left out."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._config = cluster.facts.kueue_config or {}

    def read(self) -> None:
        if not self._queues:
            raise Skip(
                Missing.ABSENT, "The cluster has no ClusterQueue of its own", "Create your queues first."
            )
        record("cluster_queues", len(self._queues))
        record("inference_services", len(self._services))

    def require(self, violations: Iterator[str]) -> None:
        if found := list(violations):
            attach("every-violation.txt", "".join(f"{line}\n" for line in self._everything()))
            more = f"; and {len(found) - 5} more" if len(found) > 5 else ""
            raise Failure(
                "; ".join(found[:5]) + more, expected="no violation", observed=f"{len(found)} found"
            )

    def unprotected_inference(self) -> Iterator[str]:
        names = {self._queue_of(service) for service in self._services} | set(
            self._cluster.settings.inference_queues
        )
        if not names - {None}:
            not_checked(
                "Inference queues", "No InferenceService uses a queue. Name them in cluster.inference_queues."
            )
        for name in sorted(filter(None, names)):
            spec = dig(self._queues, name, "spec")
            if spec is None:
                yield f"ClusterQueue {name} does not exist"
            elif spec.get("cohortName") or spec.get("cohort"):
                if (reclaim := dig(spec, "preemption", "reclaimWithinCohort", default="Never")) != "Any":
                    yield f"ClusterQueue {name} has reclaimWithinCohort: {reclaim}"
                for flavor, row in _quotas(self._queues[name]):
                    if quantity(row.get("borrowingLimit", 1)):
                        yield f"ClusterQueue {name} may borrow {row['name']} of flavor {flavor}"

    def unqueued_services(self) -> Iterator[str]:
        for service in self._services:
            if self._queue_of(service) is None:
                yield f"{_title(service)} names no existing queue in {QUEUE_LABEL}"
            if not (
                _service_label(service, PRIORITY_LABEL)
                or dig(service, "spec", "predictor", "priorityClassName")
            ):
                yield f"{_title(service)} has no {PRIORITY_LABEL}"

    def peaks_over_quota(self) -> Iterator[str]:
        peaks: dict[tuple[str, str], Decimal] = defaultdict(Decimal)
        for service in self._services:
            predictor = service["spec"]["predictor"]
            replicas = max(predictor.get("maxReplicas") or 0, predictor.get("minReplicas", 1), 1)
            # A framework's block (`model`, `sklearn`, ...) is a container too.
            for part in [*predictor.get("containers", []), *predictor.values()]:
                asked = dig(part, "resources", "limits", default={}) | dig(
                    part, "resources", "requests", default={}
                )
                for name, amount in charged(asked, self._config).items():
                    peaks[self._queue_of(service) or "", name] += amount * replicas
        ignored = tuple(dig(self._config, "resources", "excludeResourcePrefixes", default=[]))
        for (queue, name), peak in peaks.items():
            if queue in self._queues and not name.startswith(ignored):
                rows = [row for _, row in _quotas(self._queues[queue]) if row["name"] == name]
                if peak > (quota := sum((quantity(row["nominalQuota"]) for row in rows), Decimal())):
                    yield f"Predictors in {queue} peak at {plain(peak)} {name}, over its quota of {plain(quota)}"

    def quota_beyond_nodes(self) -> Iterator[str]:
        if self._cluster.settings.autoscaled:
            return
        promised: Counter[tuple[str, str]] = Counter()
        for queue in self._queues.values():
            for flavor, row in _quotas(queue):
                promised[flavor, row["name"]] += quantity(row["nominalQuota"])  # type: ignore[assignment]
        flavors = {name_of(f): dig(f, "spec", "nodeLabels", default={}) for f in self._list("ResourceFlavor")}
        nodes = [
            (n["metadata"].get("labels", {}), dig(n, "status", "allocatable", default={}))
            for n in self._list("Node")
        ]
        # Quota may be kept in units that no node lists.
        rules = dig(self._config, "resources", "transformations", default=[])
        derived = {name for rule in rules for name in rule.get("outputs") or {}}
        derived |= {
            n
            for n in list(self._cluster.settings.accelerator.hami)[1:]
            if not any(n in has for _, has in nodes)
        }
        for (flavor, name), quota in promised.items():
            wanted = flavors.get(flavor, {}).items()
            there = sum(
                (quantity(has.get(name, 0)) for labels, has in nodes if wanted <= labels.items()), Decimal()
            )
            if quota > there and name not in derived:
                yield f"Queues promise {plain(Decimal(quota))} {name} of flavor {flavor}; its nodes have {plain(there)}"

    def no_pods_ready_timeout(self) -> Iterator[str]:
        release = self._cluster.facts.versions.get("kueue")
        if release is None and "waitForPodsReady" not in self._config:
            not_checked(
                "The PodsReady timeout",
                "None is configured, and Kueue's release, which decides the default, is hidden.",
            )
        elif pods_ready_block(self._config, release) is None:
            yield "Kueue's waitForPodsReady is off, so a job that cannot start keeps its quota for ever"

    def unlabelled_jobs_managed(self) -> Iterator[str]:
        if self._config.get("manageJobsWithoutQueueName"):
            yield "Kueue's manageJobsWithoutQueueName is on, so every job without a queue is suspended"

    def _everything(self) -> Iterator[str]:
        rules = (
            self.unprotected_inference,
            self.unqueued_services,
            self.peaks_over_quota,
            self.quota_beyond_nodes,
        )
        for rule in (*rules, self.no_pods_ready_timeout, self.unlabelled_jobs_managed):
            yield from rule()

    def _list(self, kind: str) -> list[Object]:
        routes = self._cluster.routes
        return (
            list(self._cluster.client.items(routes.path(kind), labelSelector=f"!{RUN_LABEL}"))
            if routes.serves(kind)
            else []
        )

    @cached_property
    def _queues(self) -> dict[str, Object]:
        return {name_of(queue): queue for queue in self._list("ClusterQueue")}

    @cached_property
    def _services(self) -> list[Object]:
        return self._list("InferenceService")

    @cached_property
    def _local_queues(self) -> dict[tuple[str, str], str]:
        return {
            (q["metadata"]["namespace"], name_of(q)): q["spec"]["clusterQueue"]
            for q in self._list("LocalQueue")
        }

    def _queue_of(self, service: Object) -> str | None:
        return self._local_queues.get(
            (service["metadata"]["namespace"], _service_label(service, QUEUE_LABEL))
        )

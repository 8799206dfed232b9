"""Read-only probes of a cluster's capabilities."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import cached_property

from harness.core.capabilities import Capability, Need, State, absent, present, unknown
from harness.core.catalog import CaseSpec
from harness.core.driver import Findings
from harness.core.errors import Inconclusive, Missing
from harness.core.nested import dig
from harness.core.target import Target
from harness.core.target.fields import parse_duration
from harness.kube import discovery, kueue_config, nodes
from harness.kube.client import KubeClient, KubeError
from harness.kube.facts import Facts
from harness.kube.kinds import DRA, JOBSET, KSERVE, KUEUE, RUN_LABEL, TRAINER, Routes
from harness.kube.kueue_config import KUEUE_CONFIG_MAP
from harness.kube.objects import Object, label, name_of
from harness.kube.obstacles import Obstacles
from harness.kube.sandbox import lease_is_live

DEFAULT_ACCELERATOR_CAP = 4
_CAPACITY = 8


def _unset(need: Need, key: str, what: str) -> Capability:
    return absent(need, f"The target sets no cluster.{key}", f"Set it to {what}.", Missing.NOT_CONFIGURED)


class Prober:
    """Each `_<need>` method probes that need."""

    def __init__(self, client: KubeClient, target: Target) -> None:
        assert target.cluster
        self._client = client
        self._target = target
        self._settings = target.cluster
        self._groups = discovery.discover(client)
        served = discovery.choose_versions(self._groups, self._settings)
        self._routes = Routes(served)
        self._deployments = discovery.controller_deployments(client)
        self._facts = Facts(served=served, openshift="security.openshift.io" in self._groups)
        cap = self._settings.accelerator.max
        self._facts.accelerators = DEFAULT_ACCELERATOR_CAP if cap is None else cap

    def probe(self, cases: Sequence[CaseSpec]) -> Findings:
        facts = self._facts
        facts.versions = self._versions()
        wanted = {need for case in cases for need in (*case.needs, *case.prefers)}
        wanted |= {Need.KUEUE, *self._target.capabilities}
        # Trainer's ranks and recipes use a device and torch where they exist.
        wanted |= {Need.DEVICE, Need.TORCH} if Need.TRAINER in wanted else set()
        found = [self._one(need) for need in Need if need in wanted and need.section == "cluster"]
        try:
            facts.kueue_config = self._config if KUEUE in facts.served else None
        except KubeError:
            facts.kueue_config = None
        facts.mismatch = discovery.mismatch(
            facts.versions.get("kueue"), facts.versions.get("trainer"), facts.override_field
        )
        most = max((case.accelerators for case in cases), default=0)
        identity = (
            {"accelerators held": f"at most {most} by a case, {facts.accelerators} by the run"}
            if most
            else {}
        )
        warnings = [*filter(None, [facts.mismatch]), *self._dead_runs()]
        if self._settings.pull_secret and not (
            self._settings.namespace or self._settings.pull_secret_namespace
        ):
            warnings.append(
                "The run's new namespace will lack cluster.pull_secret. Set cluster.pull_secret_namespace."
            )
        return Findings(
            found,
            identity,
            facts.versions,
            Obstacles(self._client, self._settings, facts).of(cases),
            {"cluster": asdict(facts)},
            warnings,
            _CAPACITY,
        )

    def _versions(self) -> dict[str, str]:
        versions = {"kubernetes": self._client.send("GET", "/version")["gitVersion"].lstrip("v")}
        for name, (group, _, _) in discovery.CONTROLLERS.items():
            if group in self._groups and (
                release := discovery.release_of(self._client, name, self._deployments.get(name))
            ):
                versions[name] = release
        return versions

    def _one(self, need: Need) -> Capability:
        check: Callable[[], Capability] = getattr(self, f"_{need}")
        try:
            return check()
        except KubeError as error:
            limited = self._settings.queues is not None
            # A case proves these for itself, so a user confined to a namespace need not see them first.
            taken_on_trust = need in self._target.capabilities or (
                limited and need in (Need.PODS, Need.RWX_STORAGE)
            )
            if error.status == 403 and taken_on_trust:
                return present(need, "Named by the target and hidden from this user; the cases find out")
            if error.status == 403 and limited:
                return absent(
                    need,
                    error.words,
                    f"Grant that, or declare {need} under capabilities.",
                    Missing.NO_PERMISSION,
                )
            return unknown(need, str(error))

    def _dead_runs(self) -> list[str]:
        try:
            leases = list(
                self._client.items(
                    self._routes.path("Lease", self._settings.namespace), labelSelector=RUN_LABEL
                )
            )
        except Inconclusive:
            return []  # only a courtesy: `sweep` reports a listing that fails
        dead = [
            label(lease, RUN_LABEL)
            for lease in leases
            if not lease_is_live(lease, self._client.server_time())
        ]
        return [f"The dead run {run} left objects in this cluster. See `mlconform sweep`." for run in dead]

    @cached_property
    def _nodes(self) -> list[Object]:
        return nodes.usable(self._client, self._settings)

    @cached_property
    def _config(self) -> Object | None:
        return kueue_config.read(self._client, self._settings)

    def _api(self, need: Need, controller: str, group: str, kind: str) -> Capability:
        version = self._facts.served.get(group)
        resources = self._client.send("GET", f"/apis/{group}/{version}")["resources"] if version else []
        if not any(resource["kind"] == kind for resource in resources):
            offered = (
                f", only {', '.join(self._groups[group])}" if group in self._groups and not version else ""
            )
            return absent(need, f"The server has no {kind} in {group}{offered}", f"Install {controller}.")
        deployment = self._deployments.get(controller.lower())
        release = self._facts.versions.get(controller.lower())
        if deployment and not dig(deployment, "status", "availableReplicas"):
            return Capability(
                need, State.DEAD, f"Deployment {name_of(deployment)} has no available replica", release
            )
        return present(need, f"The server has {group}/{version}", release)

    def _kueue(self) -> Capability:
        return self._api(Need.KUEUE, "Kueue", KUEUE, "ClusterQueue")

    def _own_queues(self) -> Capability:
        if self._settings.queues:
            evidence = "The target names an existing queue, and this case needs the permission to create ClusterQueues"
            return absent(
                Need.OWN_QUEUES, evidence, "Grant it and drop cluster.queues.", Missing.NO_PERMISSION
            )
        return present(Need.OWN_QUEUES, "Cases make queues of their own")

    def _trainer(self) -> Capability:
        found = self._api(Need.TRAINER, "Trainer", TRAINER, "TrainJob")
        if found.state is not State.PRESENT:
            return found
        jobset = self._api(Need.TRAINER, "JobSet", JOBSET, "JobSet")
        if jobset.state is not State.PRESENT:
            return Capability(
                Need.TRAINER, State.DEAD, f"Trainer needs JobSet. {jobset.evidence}", found.version
            )
        field = self._facts.override_field = discovery.override_field(
            self._client, self._facts.served[TRAINER]
        )
        return present(Need.TRAINER, f"{found.evidence}, with {field}", found.version)

    def _kserve(self) -> Capability:
        return self._api(Need.KSERVE, "KServe", KSERVE, "InferenceService")

    def _pods(self) -> Capability:
        if not self._nodes and not self._settings.autoscaled:
            evidence = "No Ready node takes the target's pods"
            remedy = " ".join(["Check cluster.node_selector and cluster.tolerations.", *self._target.notes])
            return absent(Need.PODS, evidence, remedy)
        return present(Need.PODS, f"{len(self._nodes)} Ready nodes take the target's pods")

    def _two_nodes(self) -> Capability:
        count = len(nodes.holding(self._nodes, self._settings.accelerator.resources) or self._nodes)
        if count < 2 and not self._settings.autoscaled:
            return absent(
                Need.TWO_NODES, f"Only {count} of the nodes can take the case's pods", "Add a node."
            )
        return present(Need.TWO_NODES, f"{count} nodes")

    def _two_pools(self) -> Capability:
        pools = self._facts.pools = nodes.two_pools(
            nodes.holding(self._nodes, self._settings.accelerator.resources)
        )
        if not pools:
            evidence = "No label but the host name tells one accelerator node from another"
            return absent(Need.TWO_POOLS, evidence, "Give one of two such nodes a label of its own.")
        return present(Need.TWO_POOLS, f"{pools[0]} and {pools[1]}")

    def _accelerator(self) -> Capability:
        resources = self._settings.accelerator.resources
        if self._settings.autoscaled:
            return present(Need.ACCELERATOR, "The target says that accelerator nodes come on demand")
        if not (count := nodes.count(self._nodes, resources)):
            remedy = "Check cluster.accelerator.resources and cluster.tolerations, or set cluster.autoscaled."
            return absent(Need.ACCELERATOR, f"No usable node offers {next(iter(resources))}", remedy)
        self._facts.accelerators = min(self._facts.accelerators, count)
        return present(Need.ACCELERATOR, f"Nodes offer {count} of {next(iter(resources))}")

    def _device(self) -> Capability:
        if self._settings.accelerator.counted_only:
            evidence = "Accelerators are only counted here, with no device behind them"
            return absent(Need.DEVICE, evidence, "Run this on a cluster with real accelerators.")
        return replace(self._accelerator(), name=str(Need.DEVICE))

    def _hami(self) -> Capability:
        resources = self._settings.accelerator.hami
        if not nodes.count(self._nodes, resources):
            remedy = "Install HAMi, or name its resources in cluster.accelerator.hami."
            return absent(Need.HAMI, f"No usable node offers {next(iter(resources))}", remedy)
        return present(Need.HAMI, f"Nodes offer {next(iter(resources))}")

    def _named(self, need: Need, kind: str, name: str, key: str) -> Capability:
        if self._client.get(self._routes.path(kind, self._settings.namespace, name)) is None:
            return absent(need, f"The server has no {kind} {name}", f"Create it, or correct cluster.{key}.")
        return present(need, f"{kind} {name}")

    def _rwx_storage(self) -> Capability:
        settings = self._settings
        if settings.claim:
            return self._named(Need.RWX_STORAGE, "PersistentVolumeClaim", settings.claim, "claim")
        if settings.storage_class:
            return self._named(Need.RWX_STORAGE, "StorageClass", settings.storage_class, "storage_class")
        return _unset(
            Need.RWX_STORAGE, "storage_class", "a class with ReadWriteMany volumes (E2E_RWX_STORAGE_CLASS)"
        )

    def _dra(self) -> Capability:
        if DRA not in self._facts.served:
            return absent(Need.DRA, f"The server has no {DRA}/v1", "Use Kubernetes 1.34 or later.")
        if not self._settings.device_class:
            return _unset(Need.DRA, "device_class", "your DRA driver's DeviceClass")
        return self._named(Need.DRA, "DeviceClass", self._settings.device_class, "device_class")

    def _own_runtime(self) -> Capability:
        if not (own := self._settings.own_runtime):
            return _unset(Need.OWN_RUNTIME, "own_runtime", "a runtime of yours and its checkpoint folder")
        return self._named(Need.OWN_RUNTIME, own.kind, own.name, "own_runtime.name")

    def _torch(self) -> Capability:
        if image := self._settings.images.torch:
            return present(Need.TORCH, f"Image {image}")
        return _unset(Need.TORCH, "images.torch", "an image with torch and transformers")

    def _kueue_config(self) -> Capability:
        if self._config is None:
            remedy = "Set cluster.kueue.namespace to where Kueue runs."
            return absent(
                Need.KUEUE_CONFIG,
                f"No ConfigMap {KUEUE_CONFIG_MAP} was found",
                remedy,
                Missing.NOT_CONFIGURED,
            )
        return present(Need.KUEUE_CONFIG, f"ConfigMap {KUEUE_CONFIG_MAP}")

    def _pods_ready_timeout(self) -> Capability:
        need, config = Need.PODS_READY_TIMEOUT, self._config
        if config is None:
            found = self._kueue_config()
            return absent(need, found.evidence, found.remedy or "", Missing.NOT_CONFIGURED)
        block = kueue_config.pods_ready_block(config, self._facts.versions.get("kueue"))
        if block is None:
            return absent(need, "Kueue's waitForPodsReady is off", "Turn it on in Kueue's configuration.")
        if block["blockAdmission"]:
            evidence = "With blockAdmission, a job that cannot start would stall every queue"
            return absent(need, evidence, "Turn blockAdmission off to run this.", Missing.UNSAFE)
        seconds, longest = (
            float(parse_duration(block["timeout"])),
            self._target.deadline("cluster.pods_ready"),
        )
        if seconds > longest.seconds:
            evidence = f"Kueue's PodsReady timeout of {block['timeout']} is longer than {longest}"
            return absent(need, evidence, "Raise that deadline to sit it out.", Missing.NOT_CONFIGURED)
        self._facts.pods_ready_seconds = seconds
        return present(need, f"waitForPodsReady times out after {block['timeout']}")

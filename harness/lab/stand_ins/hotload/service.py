"""The control plane: gateways, deployments and hot-loads, and the rules between them."""

import threading
from collections import Counter, deque
from functools import partial
from typing import Any, TypeVar
from uuid import uuid4

from harness.lab.stand_ins.hotload.records import ZONE, ApiRecord, HotLoad, ServedDeployment, now
from harness.lab.stand_ins.hotload.refusal import Refusal, require
from harness.lab.stand_ins.hotload.replica import ModelReplica, Switch
from harness.lab.stand_ins.hotload.rollout import join, roll_out
from harness.lab.stand_ins.hotload.schema import DeploymentRequest, GatewayRequest, HotLoadRequest, checked
from harness.lab.stand_ins.hotload.store import SnapshotStore

T = TypeVar("T")
INSTANCE_TYPE, ENGINE, VERSION = "lab-cpu", "dynamo-vllm", "1.0.0"
_LONGEST_CHAIN = 128
_BUSY = "a hot-load is already in progress for this deployment"
_DELETE_SECONDS = 0.02
_GATEWAY_SECONDS, _SLOW_GATEWAY_SECONDS = 0.04, 2


class HotloadApi:
    """Its callers hold `lock`."""

    def __init__(self, store: SnapshotStore, is_on: Switch) -> None:
        self.lock = threading.Lock()
        self.origin = ""
        self.gateways: dict[str, ApiRecord] = {}
        self.deployments: dict[str, ServedDeployment] = {}
        self.hot_loads: dict[str, HotLoad] = {}
        self.serving: dict[str, ServedDeployment] = {}
        self.deleted: deque[ApiRecord] = deque(maxlen=8)
        self.counts: Counter[str] = Counter()  # of what was made or lost; the API does not show them
        self.is_on = is_on
        self._store = store

    def find(self, among: dict[str, T], id: str) -> T:
        if id not in among:
            broken = self.is_on("unknown-id-500")
            raise Refusal("internal", "sql: no rows") if broken else Refusal("not_found", f"{id} not found")
        return among[id]

    def create_gateway(self, body: Any) -> ApiRecord:
        spec = self._unique(checked(GatewayRequest, body), list(self.gateways.values()))
        require(spec["zones"] == [ZONE], f"zones must be one of [{ZONE}]")
        gateway = self.gateways[spec["id"]] = ApiRecord(spec, status="STATUS_CREATING")
        self.counts["gateway"] += 1
        seconds = _SLOW_GATEWAY_SECONDS if self.is_on("slow-gateway") else _GATEWAY_SECONDS
        threading.Timer(seconds, self._open_gateway, [gateway]).start()
        return gateway

    def delete_gateway(self, id: str) -> ApiRecord:
        gateway = self.find(self.gateways, id)
        used = any(id in one.record.spec["gatewayIds"] for one in self.deployments.values())
        require(not used, "the gateway is in use by a deployment", "failed_precondition")
        gateway.update(status="STATUS_DELETING")
        for key, deployment in list(self.serving.items()):
            if id in deployment.record.spec["gatewayIds"]:
                del self.serving[key]
        threading.Timer(_DELETE_SECONDS, self._close_gateway, [id]).start()
        return gateway

    def create_deployment(self, body: Any) -> ApiRecord:
        spec, others = checked(DeploymentRequest, body), [one.record for one in self.deployments.values()]
        repeated = any(
            other.spec["id"] == spec.get("id") and other.spec["name"] == spec["name"] for other in others
        )
        if self.is_on("ignores-id") or (repeated and self.is_on("repeat-makes-twin")):
            spec["id"], others = str(uuid4()), []
        spec = self._unique(spec, others)
        for gateway in spec["gatewayIds"]:
            status = self.find(self.gateways, gateway).status["status"]
            require(status == "STATUS_READY", f"gateway {gateway} is not ready", "failed_precondition")
        require(spec["autoscaling"]["min"] <= spec["autoscaling"]["max"], "autoscaling.min is above max")
        require(spec["resources"]["instanceType"] == INSTANCE_TYPE, "unknown instance type")
        require(spec["runtime"]["engine"] == ENGINE, "unknown engine")
        enabled = "hotLoad" not in spec or not self.is_on("not-enabled")
        require(enabled, "hot-load is not enabled for this organization", "failed_precondition")
        deployment = self.deployments[spec["id"]] = ServedDeployment(
            ApiRecord(spec, status="STATUS_CREATING")
        )
        self.counts["deployment"] += 1
        threading.Thread(target=self._start, args=[deployment], daemon=True).start()
        return deployment.record

    def update_deployment(self, id: str, body: Any) -> ApiRecord:
        """It replaces the whole spec. Of the changes that the vendor takes, only more replicas are served."""
        deployment, spec = self.find(self.deployments, id), checked(DeploymentRequest, body)
        record = deployment.record
        require(spec.get("hotLoad") == record.spec.get("hotLoad"), "hotLoad cannot be changed")
        require(spec["autoscaling"]["min"] <= spec["autoscaling"]["max"], "autoscaling.min is above max")
        require(self._is_idle(id), _BUSY, "failed_precondition")
        spec |= {key: record.spec[key] for key in ("id", "organizationId")}
        require(
            spec == record.spec | {"autoscaling": spec["autoscaling"]}, "only autoscaling", "unimplemented"
        )
        if spec != record.spec:
            record.spec = spec
            record.update(status="STATUS_UPDATING")
            threading.Thread(target=self._start, args=[deployment], daemon=True).start()
        return record

    def delete_deployment(self, id: str) -> ApiRecord:
        record = self.find(self.deployments, id).record
        record.update(status="STATUS_DELETING")
        threading.Timer(_DELETE_SECONDS, self._finish_deleting, [id]).start()
        return record

    def history(self, deployment: str | None) -> list[HotLoad]:
        loads = reversed(self.hot_loads.values())
        return [load for load in loads if deployment in (None, load.record.spec["deploymentId"])]

    def create_hot_load(self, body: Any) -> ApiRecord:
        spec = checked(HotLoadRequest, body)
        spec["id"] = spec.pop("hotLoadId", None) or str(uuid4())
        require("/" not in spec["identity"] or self.is_on("checks-no-identity"), "identity holds a slash")
        require(spec["identity"] not in (".", "..", "initial"), "identity is reserved")
        is_delta = spec["type"] == "SNAPSHOT_TYPE_INCREMENTAL"
        require(is_delta == ("incrementalSnapshotMetadata" in spec), "only a delta has incremental metadata")
        new = spec["id"] not in self.hot_loads or self.is_on("repeats-load")
        require(new, f"hot-load {spec['id']} exists", "already_exists")
        deployment, history = (
            self.find(self.deployments, spec["deploymentId"]),
            self.history(spec["deploymentId"]),
        )
        users = {
            load.record.spec["deploymentId"]
            for load in self.history(None)
            if load.record.spec["identity"] == spec["identity"]
        }
        require(
            users <= {spec["deploymentId"]}, "another deployment has used this identity", "already_exists"
        )
        require("hotLoad" in deployment.record.spec or not self.is_on("untyped-refusal"), "bad request")
        for holds, problem in (
            ("hotLoad" in deployment.record.spec, "hot-load is not configured on this deployment"),
            (deployment.record.status["status"] == "STATUS_READY", "the deployment is not ready"),
            (self.is_on("accepts-both") or self._is_idle(spec["deploymentId"]), _BUSY),
        ):
            require(holds, problem, "failed_precondition")
        completed = {
            load.record.spec["identity"]: load for load in history[::-1] if load.state == "COMPLETED"
        }
        spec["snapshotChain"] = self._chain(spec, deployment, completed)
        replicas = {
            one.name: {"name": one.name, "zone": ZONE, "state": "PENDING_UPDATE", "updatedAt": now()}
            | {"currentSnapshotIdentity": one.identity}
            for one in deployment.replicas
        }
        load = self.hot_loads[spec["id"]] = HotLoad(ApiRecord(spec, state="HOT_LOAD_STATE_PENDING"), replicas)
        self.counts["hot-load"] += 1
        arguments, repeated = [load, deployment, self._store, self.is_on], spec["identity"] in completed
        threading.Thread(target=roll_out, args=arguments, kwargs={"repeated": repeated}, daemon=True).start()
        return load.record

    def _chain(
        self, spec: dict[str, Any], deployment: ServedDeployment, completed: dict[str, HotLoad]
    ) -> list[Any]:
        chain = [{"identity": spec["identity"], "type": spec["type"], "hotLoadId": spec["id"]}]
        if increment := spec.get("incrementalSnapshotMetadata"):
            previous = increment["previousSnapshotIdentity"]
            known = previous in completed or self.is_on("accepts-orphans")
            require(known, f"{previous} has no completed hot-load", "failed_precondition")
            chain[0] |= {key: increment[key] for key in ("compressionFormat", "checksumFormat")}
            chain = (
                completed[previous].record.spec["snapshotChain"] + chain if previous in completed else chain
            )
        require(
            len(chain) <= _LONGEST_CHAIN + 1, "resolved snapshot chain is too long", "failed_precondition"
        )
        for link in chain:
            missing = self._store.missing_file(*deployment.location(link["identity"]), full=link is chain[0])
            if missing and self.is_on("refusal-unloads"):
                model = deployment.record.spec["model"]
                base = partial(self._store.full, model["bucket"], model["path"])
                deployment.replicas[0].swap("initial", base, reset_cache=False)
            require(
                not missing or self.is_on("accepts-unfinished"),
                f"snapshot {link['identity']} lacks {missing}",
                "failed_precondition",
            )
        return chain

    def _unique(self, spec: dict[str, Any], others: list[ApiRecord]) -> dict[str, Any]:
        spec.setdefault("id", str(uuid4()))
        for key in ("id",) if self.is_on("names-repeat") else ("id", "name"):
            taken = any(other.spec[key] == spec[key] for other in others)
            require(not taken, f"the {key} {spec[key]} is taken", "already_exists")
        return spec

    def _is_idle(self, deployment: str) -> bool:
        return all(load.state in ("COMPLETED", "FAILED") for load in self.history(deployment))

    def _open_gateway(self, gateway: ApiRecord) -> None:
        with self.lock:
            if gateway.status["status"] == "STATUS_CREATING":
                gateway.update(
                    status="STATUS_READY", endpoints=[f"{self.origin}/gateway/{gateway.spec['id']}"]
                )

    def _close_gateway(self, id: str) -> None:
        with self.lock:
            self.gateways.pop(id, None)

    def _start(self, deployment: ServedDeployment) -> None:
        """Brings the replicas up to their least number."""
        spec, problem = deployment.record.spec, ""
        with self.lock:
            target = next((load for load in self.history(spec["id"]) if load.state == "COMPLETED"), None)
        try:
            require(not self.is_on("never-starts"), "no GPU is free")
            for number in range(len(deployment.replicas), spec["autoscaling"]["min"]):
                base = self._store.full(spec["model"]["bucket"], spec["model"]["path"])
                replica = ModelReplica(f"replica-{number}", base, self.is_on)
                if target:
                    join(replica, target, deployment, self._store, self.is_on)
                deployment.replicas = [*deployment.replicas, replica]
        except Exception as error:
            problem = f"the model could not be loaded: {error}"
        with self.lock:
            if deployment.record.status["status"] in ("STATUS_CREATING", "STATUS_UPDATING"):
                deployment.record.update(problem, status="STATUS_FAILED" if problem else "STATUS_READY")
                if not problem:
                    self.serving[spec["id"]] = deployment

    def _finish_deleting(self, id: str) -> None:
        with self.lock:
            if gone := self.deployments.pop(id, None):
                self.deleted.append(gone.record)
            if not self.is_on("serves-after-delete"):
                self.serving.pop(id, None)
            for load in self.history(id):
                del self.hot_loads[load.record.spec["id"]]

"""The control plane: gateways, deployments and hot-loads, and the rules between them."""

import threading
from collections import Counter
from typing import Any, TypeVar
from uuid import uuid4

from harness.lab.stand_ins.hotload.records import ZONE, Deployment, HotLoad, Record, now
from harness.lab.stand_ins.hotload.refusal import Refusal, require
from harness.lab.stand_ins.hotload.replica import Replica, Switch
from harness.lab.stand_ins.hotload.rollout import roll_out
from harness.lab.stand_ins.hotload.schema import DeploymentRequest, GatewayRequest, HotLoadRequest, checked
from harness.lab.stand_ins.hotload.store import Store

T = TypeVar("T")
INSTANCE_TYPE, ENGINE, VERSION = "lab-cpu", "dynamo-vllm", "1.0.0"
_LONGEST_CHAIN = 128
_DELETE_SECONDS = 0.02


class Service:
    """Its callers hold `lock`."""

    def __init__(self, store: Store, is_on: Switch) -> None:
        self.lock = threading.Lock()
        self.origin = ""
        self.gateways: dict[str, Record] = {}
        self.deployments: dict[str, Deployment] = {}
        self.hot_loads: dict[str, HotLoad] = {}
        self.serving: dict[str, Deployment] = {}
        self.counts: Counter[str] = Counter()  # of what was made or lost; the API does not show them
        self.is_on = is_on
        self._store = store

    def find(self, among: dict[str, T], id: str) -> T:
        if id not in among:
            broken = self.is_on("unknown-id-500")
            raise Refusal("internal", "sql: no rows") if broken else Refusal("not_found", f"{id} not found")
        return among[id]

    def create_gateway(self, body: Any) -> Record:
        spec = self._unique(checked(GatewayRequest, body), list(self.gateways.values()))
        require(spec["zones"] == [ZONE], f"zones must be one of [{ZONE}]")
        endpoints = [f"{self.origin}/gateway/{spec['id']}"]
        self.gateways[spec["id"]] = Record(spec, status="STATUS_READY", endpoints=endpoints)
        self.counts["gateway"] += 1
        return self.gateways[spec["id"]]

    def delete_gateway(self, id: str) -> Record:
        gateway = self.find(self.gateways, id)
        used = any(id in one.record.spec["gatewayIds"] for one in self.deployments.values())
        require(not used, "the gateway is in use by a deployment", "failed_precondition")
        gateway.update(status="STATUS_DELETING")
        for key, deployment in list(self.serving.items()):
            if id in deployment.record.spec["gatewayIds"]:
                del self.serving[key]
        return self.gateways.pop(id)

    def create_deployment(self, body: Any) -> Record:
        spec = self._unique(
            checked(DeploymentRequest, body), [one.record for one in self.deployments.values()]
        )
        for gateway in spec["gatewayIds"]:
            self.find(self.gateways, gateway)
        require(spec["autoscaling"]["min"] <= spec["autoscaling"]["max"], "autoscaling.min is above max")
        require(spec["resources"]["instanceType"] == INSTANCE_TYPE, "unknown instance type")
        require(spec["runtime"]["engine"] == ENGINE, "unknown engine")
        enabled = "hotLoad" not in spec or not self.is_on("not-enabled")
        require(enabled, "hot-load is not enabled for this organization", "failed_precondition")
        deployment = self.deployments[spec["id"]] = Deployment(Record(spec, status="STATUS_CREATING"))
        self.counts["deployment"] += 1
        threading.Thread(target=self._start, args=[deployment], daemon=True).start()
        return deployment.record

    def delete_deployment(self, id: str) -> Record:
        record = self.find(self.deployments, id).record
        record.update(status="STATUS_DELETING")
        threading.Timer(_DELETE_SECONDS, self._finish_deleting, [id]).start()
        return record

    def history(self, deployment: str | None) -> list[HotLoad]:
        loads = reversed(self.hot_loads.values())
        return [load for load in loads if deployment in (None, load.record.spec["deploymentId"])]

    def create_hot_load(self, body: Any) -> Record:
        spec = checked(HotLoadRequest, body)
        spec["id"] = spec.pop("hotLoadId", None) or str(uuid4())
        require(spec["identity"] not in (".", "..", "initial"), "identity is reserved")
        is_delta = spec["type"] == "SNAPSHOT_TYPE_INCREMENTAL"
        require(is_delta == ("incrementalSnapshotMetadata" in spec), "only a delta has incremental metadata")
        require(spec["id"] not in self.hot_loads, f"hot-load {spec['id']} exists", "already_exists")
        deployment, history = (
            self.find(self.deployments, spec["deploymentId"]),
            self.history(spec["deploymentId"]),
        )
        idle = self.is_on("accepts-both") or all(load.state in ("COMPLETED", "FAILED") for load in history)
        for holds, problem in (
            ("hotLoad" in deployment.record.spec, "hot-load is not configured on this deployment"),
            (deployment.record.status["status"] == "STATUS_READY", "the deployment is not ready"),
            (idle, "a hot-load is already in progress for this deployment"),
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
        load = self.hot_loads[spec["id"]] = HotLoad(Record(spec, state="HOT_LOAD_STATE_PENDING"), replicas)
        self.counts["hot-load"] += 1
        arguments, repeated = [load, deployment, self._store, self.is_on], spec["identity"] in completed
        threading.Thread(target=roll_out, args=arguments, kwargs={"repeated": repeated}, daemon=True).start()
        return load.record

    def _chain(
        self, spec: dict[str, Any], deployment: Deployment, completed: dict[str, HotLoad]
    ) -> list[Any]:
        chain = [{"identity": spec["identity"], "type": spec["type"], "hotLoadId": spec["id"]}]
        if increment := spec.get("incrementalSnapshotMetadata"):
            previous = increment["previousSnapshotIdentity"]
            require(previous in completed, f"{previous} has no completed hot-load", "failed_precondition")
            chain[0] |= {key: increment[key] for key in ("compressionFormat", "checksumFormat")}
            chain = completed[previous].record.spec["snapshotChain"] + chain
        require(
            len(chain) <= _LONGEST_CHAIN + 1, "resolved snapshot chain is too long", "failed_precondition"
        )
        for link in chain:
            missing = self._store.missing_file(*deployment.location(link["identity"]), full=link is chain[0])
            require(not missing, f"snapshot {link['identity']} lacks {missing}", "failed_precondition")
        return chain

    def _unique(self, spec: dict[str, Any], others: list[Record]) -> dict[str, Any]:
        spec.setdefault("id", str(uuid4()))
        for key in ("id",) if self.is_on("names-repeat") else ("id", "name"):
            taken = any(other.spec[key] == spec[key] for other in others)
            require(not taken, f"the {key} {spec[key]} is taken", "already_exists")
        return spec

    def _start(self, deployment: Deployment) -> None:
        spec, problem = deployment.record.spec, ""
        try:
            deployment.replicas = [
                Replica(
                    f"replica-{n}",
                    self._store.full(spec["model"]["bucket"], spec["model"]["path"]),
                    self.is_on,
                )
                for n in range(spec["autoscaling"]["min"])
            ]
        except Exception as error:
            problem = f"the model could not be loaded: {error}"
        with self.lock:
            if deployment.record.status["status"] == "STATUS_CREATING":
                deployment.record.update(problem, status="STATUS_FAILED" if problem else "STATUS_READY")
                if not problem:
                    self.serving[spec["id"]] = deployment

    def _finish_deleting(self, id: str) -> None:
        with self.lock:
            self.deployments.pop(id, None)
            if not self.is_on("serves-after-delete"):
                self.serving.pop(id, None)
            for load in self.history(id):
                del self.hot_loads[load.record.spec["id"]]

"""RunPod's endpoints, their queues, and the workers that come and go with demand."""

import secrets
import shlex
import time
import uuid
from dataclasses import dataclass, field
from typing import Any

from harness.lab.stand_ins.provider.backend import ProviderBackend
from harness.lab.stand_ins.provider.containers import Container
from harness.lab.stand_ins.provider.meter import RunningCharge

# Card, pool, memory, USD an hour.
CATALOG = [
    ("NVIDIA RTX A4000", "AMPERE_16", 16, 0.576),
    ("NVIDIA RTX A4500", "AMPERE_16", 20, 0.576),
    ("NVIDIA RTX A5000", "AMPERE_24", 24, 0.684),
    ("NVIDIA GeForce RTX 4090", "ADA_24", 24, 1.116),
    ("NVIDIA A100 80GB PCIe", "AMPERE_80", 80, 2.736),
    ("NVIDIA H100 80GB HBM3", "ADA_80_PRO", 80, 4.176),
    ("NVIDIA GeForce RTX 3070", None, 8, None),
]
POOL_RATES = {pool: usd for _, pool, _, usd in CATALOG if pool and usd}
UNFINISHED = ("IN_QUEUE", "IN_PROGRESS")
_CRASH_BACKOFF = 5
_RESULTS_LAST = 1800


@dataclass
class ServerlessJob:
    input: Any
    policy: dict[str, float]
    client: str
    id: str = field(default_factory=lambda: f"{uuid.uuid4()}-u1")
    status: str = "IN_QUEUE"
    submitted: float = field(default_factory=time.monotonic)
    taken: float | None = None
    ended: float | None = None
    worker: str | None = None
    result: dict[str, Any] = field(default_factory=dict)
    stream: list[Any] = field(default_factory=list)
    shown: str | None = None  # under a fault, the status that is told instead of the true one

    def view(self) -> dict[str, Any]:
        view = {"id": self.id, "status": self.shown or self.status, **self.result}
        if self.taken:
            view |= {"delayTime": round((self.taken - self.submitted) * 1000), "workerId": self.worker}
        if self.taken and self.ended:
            view["executionTime"] = round((self.ended - self.taken) * 1000)
        return view


@dataclass
class ServerlessWorker:
    id: str = field(default_factory=lambda: secrets.token_hex(7))
    token: str = field(default_factory=lambda: secrets.token_hex(16))
    status: str = "INITIALIZING"
    born: float = field(default_factory=time.monotonic)
    last_busy: float = field(default_factory=time.monotonic)
    container: Container | None = None
    to_stop: list[str] = field(default_factory=list)


@dataclass
class ServerlessEndpoint:
    number: int
    config: dict[str, Any]
    charge: RunningCharge
    id: str
    jobs: dict[str, ServerlessJob] = field(default_factory=dict)
    workers: dict[str, ServerlessWorker] = field(default_factory=dict)
    # A worker that has scaled down stays listed as idle, unbilled.
    standby: str | None = None
    delete_ignored: bool = False

    def worker_rows(self) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = [
            {"id": worker.id, "status": worker.status, "uptimeSeconds": round(time.monotonic() - worker.born)}
            for worker in self.workers.values()
        ]
        return rows or [{"id": id_, "status": "IDLE", "uptimeSeconds": None} for id_ in [self.standby] if id_]

    def jobs_in(self, *statuses: str) -> list[ServerlessJob]:
        return [job for job in self.jobs.values() if job.status in statuses]


class Account:
    """Call its methods with `backend.changed` held."""

    def __init__(self, backend: ProviderBackend) -> None:
        self.backend = backend
        self.url = ""
        self.endpoints: dict[str, ServerlessEndpoint] = {}
        self.deleted: set[str] = set()
        self._created = 0
        backend.keep_ticking(self._tick, lambda: self.endpoints)

    def create(self, config: dict[str, Any]) -> ServerlessEndpoint:
        self._created += 1
        endpoint_id = secrets.token_hex(7)
        charge = self.backend.meter.open("runpod", config["name"], endpoint_id, config["disk"])
        endpoint = ServerlessEndpoint(self._created, config, charge, endpoint_id)
        self.endpoints[endpoint.id] = endpoint
        self.backend.changed.notify_all()
        return endpoint

    def delete(self, endpoint: ServerlessEndpoint) -> None:
        for worker in endpoint.workers.values():
            if worker.container:
                self.backend.unless("destroy-leaves-worker", worker.container.kill)
                worker.container = None
        for job in endpoint.jobs_in(*UNFINISHED):
            job.status, job.ended = "CANCELLED", time.monotonic()
        del self.endpoints[endpoint.id]
        self.deleted.add(endpoint.id)
        self.backend.unless("bill-continues", endpoint.charge.close)
        self.backend.changed.notify_all()

    def submit(self, endpoint: ServerlessEndpoint, job: ServerlessJob) -> ServerlessJob:
        endpoint.jobs[job.id] = job
        self.backend.changed.notify_all()
        return job

    def end(self, endpoint: ServerlessEndpoint, job: ServerlessJob, status: str) -> None:
        worker = endpoint.workers.get(job.worker or "")
        if worker and status in ("CANCELLED", "TIMED_OUT"):
            worker.to_stop.append(job.id)
        job.status, job.ended = status, time.monotonic()
        self.backend.changed.notify_all()

    def retire(self, endpoint: ServerlessEndpoint, worker: ServerlessWorker) -> None:
        self._unplug(endpoint, worker)
        del endpoint.workers[worker.id]

    def _unplug(self, endpoint: ServerlessEndpoint, worker: ServerlessWorker) -> None:
        if worker.container:
            worker.container.kill()
            worker.container = None
        for job in endpoint.jobs_in("IN_PROGRESS"):
            if job.worker == worker.id:
                job.status, job.worker, job.taken = "IN_QUEUE", None, None
        self._bill(endpoint)
        self.backend.changed.notify_all()

    def _bill(self, endpoint: ServerlessEndpoint) -> None:
        gpu = endpoint.config["gpu"]
        up = sum(worker.container is not None for worker in endpoint.workers.values())
        endpoint.charge.use_gpu(self.backend.charged(up * gpu.get("count", 1) * POOL_RATES[gpu["pools"][0]]))

    def _tick(self) -> None:
        now = time.monotonic()
        for endpoint in self.endpoints.values():
            self._expire_jobs(endpoint, now)
            wanted = endpoint.config["workers"]
            demand = max(wanted["min"], min(wanted["max"], len(endpoint.jobs_in(*UNFINISHED))))
            for worker in list(endpoint.workers.values()):
                self._tend(endpoint, worker, now, spare=len(endpoint.workers) > demand)
            if len(endpoint.workers) < demand:
                worker = ServerlessWorker()
                endpoint.workers[worker.id] = worker

    def _expire_jobs(self, endpoint: ServerlessEndpoint, now: float) -> None:
        for job in list(endpoint.jobs.values()):
            longest = job.policy.get("executionTimeout", endpoint.config["timeout"]) / 1000
            expired = now - job.submitted > job.policy.get("ttl", 86_400_000) / 1000
            if job.status == "IN_PROGRESS" and (expired or now - (job.taken or now) > longest):
                self.end(endpoint, job, "TIMED_OUT")
            if expired or now - (job.ended or now) > _RESULTS_LAST:
                del endpoint.jobs[job.id]

    def _tend(self, endpoint: ServerlessEndpoint, worker: ServerlessWorker, now: float, spare: bool) -> None:
        if any(job.worker == worker.id for job in endpoint.jobs_in("IN_PROGRESS")):
            worker.last_busy = now
        if worker.container is None:
            if spare or (worker.status == "UNHEALTHY" and now - worker.last_busy > _CRASH_BACKOFF):
                self.retire(endpoint, worker)
            elif self.backend.has("no-capacity"):
                worker.status = "THROTTLED"
            elif worker.status != "UNHEALTHY" and now - worker.born > self.backend.cold_start:
                self._boot(endpoint, worker)
        elif not worker.container.is_running():
            worker.status, worker.last_busy = "UNHEALTHY", now
            self._unplug(endpoint, worker)
        elif spare and now - worker.last_busy > endpoint.config["workers"]["idleTimeout"] and self._reaps():
            self.retire(endpoint, worker)
            endpoint.standby = worker.id

    def _reaps(self) -> bool:
        return not (self.backend.has("worker-stays-up") or self.backend.has("idle-worker-billed"))

    def _boot(self, endpoint: ServerlessEndpoint, worker: ServerlessWorker) -> None:
        hooks = f"{self.url}/worker/{endpoint.id}"
        env = {
            **endpoint.config["env"],
            "RUNPOD_POD_ID": worker.id,
            "RUNPOD_ENDPOINT_ID": endpoint.id,
            "RUNPOD_AI_API_KEY": worker.token,
            "RUNPOD_LOG_LEVEL": "INFO",
            "RUNPOD_API_BASE_URL": f"{self.url}/api",
            "RUNPOD_ENDPOINT_BASE_URL": f"{self.url}/queue/v2",
            "RUNPOD_WEBHOOK_GET_JOB": f"{hooks}/job-take/$ID?gpu=x",
            "RUNPOD_WEBHOOK_POST_OUTPUT": f"{hooks}/job-done/$RUNPOD_POD_ID/$ID?gpu=x",
            "RUNPOD_WEBHOOK_POST_STREAM": f"{hooks}/job-stream/$RUNPOD_POD_ID/$ID?gpu=x",
            "RUNPOD_WEBHOOK_PING": f"{hooks}/ping/$RUNPOD_POD_ID",
            "RUNPOD_PING_INTERVAL": "2000",
        }
        if self.backend.has("adapter-not-loaded"):
            env["LORA_MODULES"] = "[]"
        crashes = self.backend.has("worker-crashes") or (
            endpoint.standby and self.backend.has("wake-crashes")
        )
        argv = ["false"] if crashes else shlex.split(endpoint.config["args"])
        worker.status, worker.last_busy = "INITIALIZING", time.monotonic()
        worker.container = self.backend.host.run(f"runpod-{worker.id}", argv, env)
        self._bill(endpoint)

"""The routes that RunPod's official worker calls."""

import json
import time

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from harness.lab.stand_ins.provider.runpod.account import (
    Account,
    ServerlessEndpoint,
    ServerlessJob,
    ServerlessWorker,
)
from harness.lab.stand_ins.provider.runpod.web import endpoint_of, problem

_LONG_POLL = 20


def hooks(account: Account) -> Blueprint:
    routes, changed = Blueprint("runpod_hooks", __name__), account.backend.changed

    def caller(endpoint_id: str, worker_id: str) -> tuple[ServerlessEndpoint, ServerlessWorker]:
        endpoint = endpoint_of(account, endpoint_id)
        worker = endpoint.workers.get(worker_id)
        if not (worker and worker.container and request.headers.get("Authorization") == worker.token):
            problem(401, "unknown worker")
        return endpoint, worker

    def take(endpoint_id: str, worker_id: str, most: int) -> list[dict[str, object]]:
        with changed:
            endpoint, worker = caller(endpoint_id, worker_id)
            worker.status = "RUNNING"
            changed.wait_for(lambda: endpoint.jobs_in("IN_QUEUE") or not worker.container, _LONG_POLL)
            jobs = endpoint.jobs_in("IN_QUEUE")[:most] if worker.container else []
            for job in jobs:
                job.status, job.worker = "IN_PROGRESS", worker.id
                job.taken = worker.last_busy = time.monotonic()
            return [{"id": job.id, "input": job.input} for job in jobs]

    def job_in_hand(endpoint_id: str, worker_id: str, job_id: str) -> ServerlessJob:
        job = caller(endpoint_id, worker_id)[0].jobs.get(job_id)
        if not (job and job.status == "IN_PROGRESS" and job.worker == worker_id):
            problem(400, "the job is not in progress on this worker")
        return job

    @routes.get("/<endpoint_id>/job-take/<worker_id>")
    def take_one(endpoint_id: str, worker_id: str) -> ResponseReturnValue:
        jobs = take(endpoint_id, worker_id, 1)
        return jobs[0] if jobs else ("", 204)

    @routes.get("/<endpoint_id>/job-take-batch/<worker_id>")
    def take_several(endpoint_id: str, worker_id: str) -> ResponseReturnValue:
        return take(endpoint_id, worker_id, request.args.get("batch_size", 1, type=int)) or ("", 204)

    @routes.get("/<endpoint_id>/job-stop/<worker_id>")
    def stop_signals(endpoint_id: str, worker_id: str) -> ResponseReturnValue:
        with changed:
            worker = caller(endpoint_id, worker_id)[1]
            changed.wait_for(lambda: worker.to_stop or not worker.container, _LONG_POLL)
            jobs, worker.to_stop = worker.to_stop, []
        return {"jobsToStop": jobs} if jobs else ("", 204)

    @routes.post("/<endpoint_id>/job-done/<worker_id>/<job_id>")
    def done(endpoint_id: str, worker_id: str, job_id: str) -> ResponseReturnValue:
        said = json.loads(request.get_data())  # JSON, though it is labelled as a form
        with changed:
            job = job_in_hand(endpoint_id, worker_id, job_id)
            job.result = {key: said[key] for key in ("output", "error") if key in said}
            if said.get("status") != "IN_PROGRESS":
                account.end(account.endpoints[endpoint_id], job, "FAILED" if "error" in said else "COMPLETED")
        return {}

    @routes.post("/<endpoint_id>/job-stream/<worker_id>/<job_id>")
    def stream(endpoint_id: str, worker_id: str, job_id: str) -> ResponseReturnValue:
        said = json.loads(request.get_data())
        with changed:
            job_in_hand(endpoint_id, worker_id, job_id).stream.append(said["output"])
            changed.notify_all()
        return {}

    @routes.get("/<endpoint_id>/ping/<worker_id>")
    def ping(endpoint_id: str, worker_id: str) -> ResponseReturnValue:
        with changed:
            caller(endpoint_id, worker_id)
        return {}

    return routes

"""RunPod's queue API, and the OpenAI-compatible gateway in front of it."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from flask import Blueprint, Response, request
from flask.typing import ResponseReturnValue

from harness.lab.stand_ins.provider.runpod.account import (
    UNFINISHED,
    Account,
    ServerlessEndpoint,
    ServerlessJob,
)
from harness.lab.stand_ins.provider.runpod.web import endpoint_of, has_key, limit_calls, problem
from harness.lab.stand_ins.provider.tampering import answer_to_cancel, tampered

_LONGEST_WAIT = 90
_CALLS_IN_TEN_SECONDS = {"run": 1000, "cancel": 100}


def queue(account: Account, key: str) -> Blueprint:
    routes, backend = Blueprint("runpod_queue", __name__), account.backend

    def job_of(endpoint: ServerlessEndpoint, job_id: str) -> ServerlessJob:
        return endpoint.jobs.get(job_id) or problem(404, "job not found")

    def submit(endpoint_id: str, body: Any) -> ServerlessJob:
        if not isinstance(body, dict) or "input" not in body:
            problem(400, "input is required")
        given, endpoint = body["input"], endpoint_of(account, endpoint_id)
        job = ServerlessJob(given, body.get("policy") or {}, request.user_agent.string)

        def drop() -> None:
            with backend.changed:
                account.end(endpoint, job, "TIMED_OUT")

        if isinstance(given, dict) and "order" in given:
            given["order"] = tampered(
                backend, given["order"], lambda: endpoint_id in account.endpoints, drop, not endpoint.jobs
            )
        with backend.changed:
            return account.submit(endpoint_of(account, endpoint_id), job)

    @routes.before_request
    def authenticate() -> None:
        if not has_key(account, key):
            problem(401, "invalid API key")
        route = str(request.endpoint).rpartition(".")[2]
        limit_calls(account, route, _CALLS_IN_TEN_SECONDS.get(route, 2000), 10)
        # Users report this of a deleted endpoint, where the documents lead one to expect 404.
        is_deleted = (request.view_args or {}).get("endpoint_id") in account.deleted
        if is_deleted and backend.has("deleted-reads-as-paused"):
            problem(409, "Endpoint is paused (max_workers=0). Set max_workers > 0 to accept work.")

    @routes.post("/<endpoint_id>/run")
    def run(endpoint_id: str) -> ResponseReturnValue:
        return {"id": submit(endpoint_id, request.get_json(silent=True)).id, "status": "IN_QUEUE"}

    @routes.post("/<endpoint_id>/runsync")
    def run_and_wait(endpoint_id: str) -> ResponseReturnValue:
        job = submit(endpoint_id, request.get_json(silent=True))
        with backend.changed:
            backend.changed.wait_for(lambda: job.ended, _LONGEST_WAIT)
            return job.view()

    @routes.get("/<endpoint_id>/status/<job_id>")
    def status(endpoint_id: str, job_id: str) -> ResponseReturnValue:
        with backend.changed:
            endpoint = endpoint_of(account, endpoint_id)
            job = job_of(endpoint, job_id)
            if backend.has("reattach-forgets") and job.client != request.user_agent.string:
                problem(404, "job not found")
            if backend.has("reattach-reruns") and job.worker and job.client != request.user_agent.string:
                job.client = request.user_agent.string
                account.retire(endpoint, endpoint.workers[job.worker])
            return job.view()

    @routes.get("/<endpoint_id>/stream/<job_id>")
    def stream(endpoint_id: str, job_id: str) -> ResponseReturnValue:
        with backend.changed:
            job = job_of(endpoint_of(account, endpoint_id), job_id)
            chunks, job.stream = job.stream, []
            return {"status": job.status, "stream": [{"output": chunk} for chunk in chunks]}

    @routes.post("/<endpoint_id>/cancel/<job_id>")
    def cancel(endpoint_id: str, job_id: str) -> ResponseReturnValue:
        with backend.changed:
            endpoint = endpoint_of(account, endpoint_id)
            job = job_of(endpoint, job_id)
            answer = answer_to_cancel(backend, job.status == "IN_PROGRESS", job.status == "CANCELLED")
            if answer == "pretend":
                job.shown = "CANCELLED"
            elif answer == "restart":
                job.status, job.worker, job.ended = "IN_QUEUE", None, None
            elif answer == "stop" and job.status in UNFINISHED:
                account.end(endpoint, job, "CANCELLED")
            elif answer == "stop" and backend.has("finished-job-refuses-cancel"):
                problem(400, "the job has finished")
            return {"id": job.id, "status": job.shown or job.status}

    @routes.get("/<endpoint_id>/health")
    def health(endpoint_id: str) -> ResponseReturnValue:
        with backend.changed:
            endpoint = endpoint_of(account, endpoint_id)
            jobs = Counter(job.status for job in endpoint.jobs.values())
            workers = Counter(row["status"].lower() for row in endpoint.worker_rows())
        counted = {
            "completed": "COMPLETED",
            "failed": "FAILED",
            "inProgress": "IN_PROGRESS",
            "inQueue": "IN_QUEUE",
        }
        states = ("idle", "running")  # the only two that are documented
        return {
            "jobs": {name: jobs[status] for name, status in counted.items()} | {"retried": 0},
            "workers": {state: workers[state] for state in states},
        }

    def outputs(job: ServerlessJob) -> Iterator[Any]:
        sent = 0
        while True:
            with backend.changed:
                backend.changed.wait_for(lambda: job.stream[sent:] or job.ended, _LONGEST_WAIT)  # noqa: B023
                chunks = job.stream[sent:]
            if not chunks:
                return
            sent += len(chunks)
            yield from chunks

    @routes.route("/<endpoint_id>/openai/<path:route>", methods=["GET", "POST"])
    def openai(endpoint_id: str, route: str) -> ResponseReturnValue:
        asked = request.get_json(silent=True) or {}
        if backend.has("adapter-ignored") and "model" in asked:
            asked["model"] = endpoint_of(account, endpoint_id).config["env"].get("MODEL_NAME")
        job = submit(endpoint_id, {"input": {"openai_route": f"/{route}", "openai_input": asked}})
        pieces = outputs(job)
        first = next(pieces, None)
        if first is None:
            return {"error": {"message": job.result.get("error", job.status)}}, 400 if job.ended else 504
        if isinstance(first, str):
            return Response(
                (piece for chunk in ([first], pieces) for piece in chunk), mimetype="text/event-stream"
            )
        return dict(first)

    return routes

"""An OpenAI-compatible endpoint that serves a job's adapter beside its base model."""

from harness.core.clients.http import ApiError
from harness.core.waiting import Overdue, poll
from harness.provider import registry
from harness.provider.interface.calls import listed
from harness.provider.interface.contract import ScalesToZero, Serves
from harness.provider.interface.spec import ServeSpec
from harness.provider.jobs import Jobs
from harness.provider.jobs.job import PROMPT, GpuJob, Rental, no_gpu_free


class AdapterEndpoint:
    def __init__(self, jobs: Jobs, trained: GpuJob) -> None:
        assert isinstance(jobs.provider, Serves)
        job, name, adapter_url = trained.spec, jobs.case_run.name("serve"), trained.url("adapter")
        spec = ServeSpec(name, job.gpu, job.max_usd_per_hour, job.limits, job.program_url, adapter_url)
        rental = Rental(jobs, name)
        rental.open()
        rental.save(handle := jobs.provider.serve(spec))
        self._provider, self._handle = jobs.provider, handle
        self.url = jobs.provider.openai_url(handle)
        self.base_model, self.adapter = spec.base_model, spec.adapter
        self._api = registry.context_of(jobs.case_run.target, jobs.variant).api(self.url)
        self._deadline = jobs.deadline("serve")

    def wait_models(self) -> list[str]:
        """The first request wakes a worker, which may take longer than one request is given."""

        def read() -> list[str] | str:
            try:
                return [model["id"] for model in listed(self._api.call("GET", "/models", attempts=1), "data")]
            except ApiError as error:
                if not error.transient:
                    raise
                return str(error)

        try:
            what = "the endpoint to list its models"
            return list(poll(what, read, lambda seen: isinstance(seen, list), self._deadline))
        except Overdue as overdue:
            if isinstance(self._provider, ScalesToZero):
                workers = self._provider.workers(self._handle)
                if workers.throttled and not (workers.running or workers.starting):
                    raise no_gpu_free(str(overdue)) from None
            raise

    def ask(self, model: str) -> str:
        request = {"model": model, "messages": [{"role": "user", "content": PROMPT}], "temperature": 0}
        return str(self._api.call("POST", "/chat/completions", request)["choices"][0]["message"]["content"])

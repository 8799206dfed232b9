from harness.core import Need, case, expect, record, step
from harness.provider import Jobs
from harness.provider.checks.serving import AdapterEndpoint


@case(
    "C59",
    title="A trained adapter is served",
    needs=[Need.PROVIDER_SERVING],
    creates=["GPU resource that serves"],
    accelerators=1,
    seconds=4,
    optional_in=["hosted", "acceptance"],
)
def test_serve_adapter(gpu_jobs: Jobs) -> None:
    """What one rented machine has learnt, another answers, through an OpenAI-compatible endpoint."""
    job = gpu_jobs.prepare()

    with step("A job trains an adapter to give a random answer"):
        job.start()
        expect("The trained model's answer", job.finish()["answer"], job.lesson)
        job.destroy()

    with step("A new endpoint lists the base model and the adapter", metric="serve"):
        endpoint = AdapterEndpoint(gpu_jobs, job)
        models = endpoint.wait_models()
        assert endpoint.base_model in models
        assert endpoint.adapter in models

    with step("The adapter answers as it was trained to, and the base model does not"):
        expect("The adapter's answer", record("adapter_answer", endpoint.ask(endpoint.adapter)), job.lesson)
        assert record("base_answer", endpoint.ask(endpoint.base_model)) != job.lesson

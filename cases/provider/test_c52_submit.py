from harness.core import case, expect, not_checked, record, step
from harness.provider import Handle, Jobs
from harness.provider.checks.device import SeenDevice, check_as_advertised, check_computed, check_learnt


@case(
    "C52",
    title="A submitted job trains and returns its result",
    accelerators=1,
    seconds=2,
    required_in=["hosted", "acceptance"],
)
def test_submit(gpu_jobs: Jobs) -> None:
    """A rented machine trains a LoRA adapter, hands back this job's own result, and has the GPU advertised."""
    numbers = list(range(1, 33))

    with step("The job's order is in the bucket"):
        job = gpu_jobs.prepare(square=numbers)

    with step("The job starts and reports its progress", metric="start"):
        first = job.start()
        assert first.step > 0

    with step("Its handle was saved before the wait began, and survives JSON"):
        expect("The number of readings before the handle", job.readings_before_handle, 0)
        expect("The handle after JSON", Handle.from_json(job.handle.to_json()), job.handle)

    with step("The job completes", metric="finish"):
        result = job.finish()

    with step("The result is this job's"):
        expect("The job that the result names", result.get("job"), job.spec.name)
        expect("The execution that the result names", result["execution"], first.execution)

    with step("The adapter has learnt what it was taught"):
        assert result["steps"] > first.step
        record("loss", round(result["last_loss"], 4))
        check_learnt(result, job.lesson)
        record("device", result["device"])

    if gpu_jobs.driver.section.counted_only:
        not_checked("The GPU computes, and is the one advertised", "The target sets provider.counted_only.")
        return

    with step("It computes on the device"):
        device = SeenDevice(**result["gpu"])
        check_computed(device, numbers)

    with step("The device's model and memory are those advertised"):
        record("device_memory_gib", round(device.memory_bytes / 2**30, 1))
        if gap := check_as_advertised(gpu_jobs, job, device):
            not_checked("The GPU is the one advertised", gap)

from harness.core import Need, case, expect, not_checked, record, step
from harness.provider.checks.billing import BillingMeter
from harness.provider.jobs import Jobs


@case(
    "C56",
    title="Destroy removes the resource and ends billing",
    needs=[Need.PROVIDER, Need.PROVIDER_STORAGE],
    creates=["bucket folder", "GPU resource"],
    accelerators=1,
    seconds=5,
    required_in=["hosted", "acceptance"],
)
def test_destroy(gpu_jobs: Jobs) -> None:
    """Once a busy resource is destroyed it is not listed, does no work and costs nothing more."""
    job, meter = gpu_jobs.prepare(), BillingMeter.of(gpu_jobs)

    with step("A resource is listed while its job trains"):
        job.start()
        job.wait_listed()
        name = job.handle.resource_name

    with step("After destroy the resource is not listed", metric="destroy"):
        gpu_jobs.provider.destroy(job.handle)
        expect("What is listed under its name", job.listed(), [])
        job.ledger_entry.close()

    with step("Its job stops, and does not read as a success"):
        billed = meter.usd(name) if meter else 0
        job.wait_silent()
        assert job.wait_ended().failure, "The destroyed job reads as completed"

    if meter:
        with step("Its bill has stopped growing"):
            meter.check_knows(name)
            expect("Its bill, in dollars", record("billed_usd", meter.usd(name)), billed)
    else:
        not_checked("Billing ends", "The provider has no meter_url in the target.")

    with step("Destroy may be repeated"):
        gpu_jobs.provider.destroy(job.handle)
        expect("What is listed under its name", job.listed(), [])

from harness.core import case, expect, not_checked, record, step
from harness.provider import Jobs
from harness.provider.checks.billing import RentalBill, check_against_quote


@case(
    "C56",
    title="Destroy removes the resource and ends billing",
    accelerators=1,
    seconds=5,
    required_in=["hosted", "acceptance"],
)
def test_destroy(gpu_jobs: Jobs) -> None:
    """Once a busy resource is destroyed it is not listed, does no work, and costs what was quoted and no more."""
    job = gpu_jobs.prepare()
    bill = RentalBill(gpu_jobs, job)

    with step("A resource is listed while its job trains"):
        job.start()
        job.wait_listed()
        bill_keeps_up = bill.keeps_up()

    with step("After destroy the resource is not listed", metric="destroy"):
        gpu_jobs.provider.destroy(job.handle)
        expect("What is listed under its name", job.listed(), [])
        job.rental.close()

    with step("Its job stops, and does not read as a success"):
        bill.read()
        job.wait_silent()
        assert job.wait_ended().failure, "The destroyed job reads as completed"

    if bill_keeps_up:
        with step("Its bill has stopped growing"):
            record("billed_usd", bill.wait_still())
    else:
        not_checked("Billing ends", f"{bill.why_unread}, and the target gives it no meter_url.")

    if posted := bill.wait_conclusive():
        with step("Its bill is no more than was quoted"):
            record("billed_gpu_usd", posted.gpu_usd)
            quote = record("quoted_usd_per_hour", bill.quoted_per_hour)
            check_against_quote(posted, quote, job.rental.held_seconds)
    else:
        not_checked("The bill matches the quote", f"{bill.why_unread}.")

    with step("Destroy may be repeated"):
        job.destroy_again()
        expect("What is listed under its name", job.listed(), [])

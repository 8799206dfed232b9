from harness.core import Need, case, record, step
from harness.kube import Holders, Queues


@case(
    "C11",
    title="Borrowing stops at the limit",
    needs=[Need.ACCELERATOR],
    accelerators=2,
    seconds=10,
    required_in=["cluster", "acceptance"],
    for_each_kind="job",
)
def test_borrowing_limit(queues: Queues, holders: Holders) -> None:
    """While the cohort still has idle quota, a queue at its borrowing limit gets no more of it."""
    with step("A queue borrows up to its limit"):
        lender = queues.make("lender", accelerators=2, cohort=True)
        capped = queues.make("capped", accelerators=0, cohort=True, borrow=1)
        closed = queues.make("closed", accelerators=0, cohort=True, borrow=0)
        holders.submit(capped, "first").wait_running()
        capped.wait_using(1, borrowed=1)

    with step("It borrows no further"):
        record("held_back_because", holders.submit(capped, "second").wait_held_back())

    with step("A queue with limit 0 never borrows"):
        holders.submit(closed, "third").wait_held_back()

    with step("The cohort had idle quota all along"):
        holders.submit(lender, "owner").wait_admitted()

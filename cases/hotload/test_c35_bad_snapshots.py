from harness.core import Need, case, record, step
from harness.hotload import Hotload


@case(
    "C35",
    title="Bad snapshots are refused or fail, and a good one recovers",
    needs=[Need.HOTLOAD_NEW_SNAPSHOTS],
    seconds=2,
    required_in=["hosted", "acceptance"],
)
def test_bad_snapshots(hotload: Hotload) -> None:
    """A broken upload is never reported as loaded, and the deployment can always be put right."""
    a, b = hotload.weights

    with step("A deployment serves A"):
        deployment = hotload.deployment()
        good = hotload.publish.full(a)
        deployment.load(good)
        first = deployment.prove(a)

    with step("A snapshot without its index is refused"):
        deployment.expect_refused(hotload.publish.full(b, unfinished=True))

    with step("The refusal changed nothing"):
        deployment.expect_no_load_since(good)
        deployment.prove(a, like=first)

    with step("A corrupt snapshot ends failed", metric="fail"):
        record("corrupt", deployment.load_unsound(hotload.publish.corrupt(b, on=good)))
        record("served_in_between", deployment.observe())

    with step("A good snapshot recovers every replica", metric="recover"):
        deployment.load(hotload.publish.full(b))
        deployment.prove(b)

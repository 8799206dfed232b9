from harness.core import Need, case, expect, record, step
from harness.hotload import Code, HostedHotload, expect_refusal


@case(
    "C30",
    title="A deployment is created once, answers, and is gone after delete",
    needs=[Need.HOTLOAD_CREATE],
    seconds=1,
    required_in=["hosted", "acceptance"],
)
def test_deployment_lifecycle(hotload: HostedHotload) -> None:
    """Retrying a create never pays for a second deployment, and a deleted one stops serving."""
    with step("A deployment is created under the id that the client chose"):
        created = hotload.create(hot_load=False)
        expect("What is listed under its id or name", hotload.listed(created), [created.id])

    with step("A repeated id or name is refused as already existing"):
        expect_refusal("A repeated id", lambda: hotload.repeat(created, new_name=True), Code.ALREADY_EXISTS)
        expect_refusal("A repeated name", lambda: hotload.repeat(created, new_id=True), Code.ALREADY_EXISTS)

    with step("A create that is sent again, as after a lost reply, makes no twin"):
        hotload.service.create(created)
        expect("What is listed under its id or name", hotload.listed(created), [created.id])

    deployment = hotload.handle(created.id)
    with step("It becomes ready", metric="ready"):
        deployment.wait_ready()

    with step("It answers through its gateway", metric="first_answer"):
        assert record("answer", deployment.wait_answering().text), "The answer is empty"

    with step("After delete the API no longer has it", metric="delete"):
        hotload.delete(created)
        expect("What is listed under its id or name", hotload.listed(created), [])

    with step("After delete its gateway no longer answers"):
        deployment.wait_silent()

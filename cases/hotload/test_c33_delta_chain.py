from harness.core import Need, case, record, step
from harness.hotload import HostedHotload


@case(
    "C33",
    title="A chain of deltas equals the full snapshot",
    needs=[Need.HOTLOAD_CONTROL_PLANE],
    seconds=3,
    required_in=["hosted", "acceptance"],
)
def test_delta_chain(hotload: HostedHotload) -> None:
    """Sending only what changed gives the same model, and a delta never lands on the wrong weights."""
    a, b = hotload.weights

    with step("A deployment serves A from a full snapshot"):
        deployment = hotload.deployment()
        tip = hotload.publish.full(a)
        deployment.load(tip)
        deployment.prove(a)

    for number, weights in enumerate((b, a, b), 1):
        with step(f"After delta {number} every answer is {weights.label}'s"):
            tip = hotload.publish.delta(weights, on=tip)
            deployment.load(tip)
            by_deltas = deployment.prove(weights)

    if deployment.may_add_replica():
        with step("A replica added later serves the end of the chain", metric="add_replica"):
            deployment.add_replica()
            deployment.prove(b, like=by_deltas)

    with step("A delta on the wrong base is refused or ends failed"):
        misplaced = hotload.publish.delta(b, on=tip, built_from=a)
        record("wrong_base", deployment.load_unsound(misplaced))

    with step("The full snapshot of B answers as the chain did"):
        deployment.load(hotload.publish.full(b))
        deployment.prove(b, like=by_deltas)

from harness.core import case, step
from harness.hotload import Hotload


@case("C32", title="A full snapshot reaches every replica", seconds=2, required_in=["hosted", "acceptance"])
def test_full_snapshot(hotload: Hotload) -> None:
    """When the API says that a hot-load is complete, no replica answers with the old weights."""
    a, b = hotload.weights

    with step("A deployment is ready", metric="ready"):
        deployment = hotload.deployment()

    # The deployment may have started with A's weights, so only the change to B proves a swap.
    for weights in (a, b):
        with step(f"The hot-load of {weights.label} completes on every replica", metric="load"):
            deployment.load(hotload.publish.full(weights))

        with step(f"Every answer is {weights.label}'s"):
            deployment.prove(weights)

    if deployment.may_add_replica():
        with step("A replica added later serves B", metric="add_replica"):
            deployment.add_replica()
            deployment.prove(b)

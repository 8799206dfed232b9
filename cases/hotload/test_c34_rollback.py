from harness.core import case, not_checked, step
from harness.hotload import Hotload


@case(
    "C34",
    title="A rollback restores the earlier weights on every replica",
    seconds=3,
    required_in=["hosted", "acceptance"],
)
def test_rollback(hotload: Hotload) -> None:
    """After a bad training step, going back gives exactly the old model, with no trace of the bad one."""
    a, b = hotload.weights

    with step("A deployment is ready", metric="ready"):
        deployment = hotload.deployment()

    with step("Every replica serves A"):
        good = hotload.publish.full(a)
        deployment.load(good)
        first = deployment.prove(a)

    with_deltas = hotload.has_deltas_for("A rollback from a delta")
    for form in ("full snapshot", "delta") if with_deltas else ("full snapshot",):
        with step(f"Every replica serves B from a {form}"):
            deployment.load(hotload.publish.delta(b, on=good) if form == "delta" else hotload.publish.full(b))
            begun_under_b = deployment.new_conversations()
            deployment.prove(b, among=begun_under_b)
            cached = any(answer.cached_tokens for answer in deployment.ask(begun_under_b[:4]))

        with step(f"The rollback from the {form} completes", metric="rollback"):
            deployment.load(good, reset_cache=True)

        with step(f"After the {form}, answers and log-probabilities are A's first ones"):
            deployment.prove(a, like=first)

        with step(f"After the {form}, prompts cached under B get A's answers too"):
            deployment.prove(a, among=begun_under_b, like=first)
            if not cached:
                not_checked(f"The prompt cache after the {form}", "No reply under B counted a cached token.")

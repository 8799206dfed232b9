from harness.core import Inconclusive, Missing, Skip, case, expect, record, step
from harness.hotload import Hotload


@case(
    "C38", title="After RESET_ALL no cached prompt is reused", seconds=2, optional_in=["hosted", "acceptance"]
)
def test_cache_reset(hotload: Hotload) -> None:
    """New weights do not build on what the old ones computed for a prompt."""
    a, b = hotload.weights

    with step("Under A, repeated prompts are served from the cache"):
        deployment = hotload.deployment()
        deployment.load(hotload.publish.full(a))
        begun = deployment.separate_conversations()
        deployment.prove(a, among=begun)
        counts = [answer.cached_tokens for answer in deployment.ask(begun)]
        if all(count is None for count in counts):
            remedy = "Have the engine report usage.prompt_tokens_details."
            raise Skip(Missing.UNSUPPORTED, "Replies do not count cached tokens", remedy)
        if not record("cached_prompts", sum(map(bool, counts))):
            raise Inconclusive(
                "No repeated prompt was cached. Make hotload.prompt longer than a cache block."
            )

    with step("B is loaded with RESET_ALL"):
        deployment.load(hotload.publish.full(b), reset_cache=True)

    with step("The same prompts reuse nothing"):
        # A retry would rightly hit what its own first try had cached.
        again = deployment.ask(begun, retry=False)
        expect(
            "The number of prompts served from the cache", sum(bool(one.cached_tokens) for one in again), 0
        )

    with step("They get B's answers"):
        deployment.prove(b, among=begun)

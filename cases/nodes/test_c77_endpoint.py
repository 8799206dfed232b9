from harness.core import case, record, step
from harness.nodes import Endpoint


@case(
    "C77",
    title="An endpoint keeps its latency limits at a stated rate",
    seconds=20,
    opt_in="endpoint",
    optional_in=["hardware"],
    required_with=["endpoint", "limits.C77"],
)
def test_endpoint(endpoint: Endpoint) -> None:
    """An OpenAI-compatible endpoint streams every reply within its limits on the first token and between
    tokens, while requests arrive on a fixed schedule that does not wait for replies."""
    with step("No request is lost"):
        load = endpoint.load()
        record("requests_sent", load.sent)
        record("client_lag_seconds", load.client_lag)
        load.expect_none_lost()

    with step("Replies are streamed"):
        record("first_token_seconds", load.first_token)
        record("between_tokens_seconds", load.between_tokens)
        record("longest_gap_seconds", load.longest_gap)
        record("per_token_seconds", load.per_token)
        record("tokens_a_second", load.tokens_a_second)
        record("goodput", load.goodput)
        load.expect_streamed()

    with step("First tokens come in time"):
        load.expect_within("first_token")

    with step("The gaps between tokens are short enough"):
        load.expect_within("between_tokens")

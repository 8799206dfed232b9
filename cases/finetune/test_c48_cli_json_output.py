from harness.core import case, step
from harness.core.support.nested import leaves
from harness.finetune import CliUnderTest, ProxyReply
from harness.finetune.vendors.prime.config import HOSTED_ROUTE


@case(
    "C48",
    title="The CLI's JSON output dispatches, parses and still asks",
    seconds=1,
    optional_in=["hosted", "acceptance"],
)
def test_cli_json_output(finetune_cli: CliUnderTest) -> None:
    """JSON is only a format: scripts get the run's id, and nobody starts a costly run by asking for it."""
    with step("With --yes it dispatches exactly one run"):
        outcome = finetune_cli.dispatch("deployment.toml", as_json=True)
        outcome.created(HOSTED_ROUTE)
        outcome.expect_success()

    with step("It prints parseable JSON with the run's id"):
        values = [value for _, value in leaves(outcome.json())]
        assert finetune_cli.recorder.run_id in values, f"The JSON lacks the run's id: {outcome.last_words}"

    with step("Without --yes, a no or a closed input dispatches nothing"):
        for typed in ("n\n", ""):
            finetune_cli.dispatch("deployment.toml", as_json=True, typed=typed).expect_nothing_created()

    with step("Without --yes, a yes dispatches"):
        finetune_cli.dispatch("deployment.toml", as_json=True, typed="y\n").created(HOSTED_ROUTE)

    with step("A refused dispatch is reported as an error, and not sent again"):
        for status in (422, 500):
            refusal = ProxyReply(status, {"detail": "The config could not be validated"})
            outcome = finetune_cli.dispatch("deployment.toml", as_json=True, reply=refusal)
            outcome.created(HOSTED_ROUTE)
            outcome.expect_error()
            outcome.expect_no_traceback()

from harness.core import case, step
from harness.finetune import CliUnderTest, ProxyReply
from harness.finetune.vendors.prime.config import HOSTED_ROUTE, LORA_ROUTE


@case(
    "C49",
    title="The CLI's delete falls back only on a 404",
    seconds=0.5,
    optional_in=["hosted", "acceptance"],
)
def test_cli_delete(finetune_cli: CliUnderTest) -> None:
    """A failed teardown is reported, not papered over by deleting the record of a run that holds GPUs."""
    hosted, lora = (f"DELETE {route}/{finetune_cli.recorder.run_id}" for route in (HOSTED_ROUTE, LORA_ROUTE))

    with step("Delete tries the hosted route first, with no lookup"):
        outcome = finetune_cli.delete()
        outcome.expect_requests(hosted)
        outcome.expect_success()

    with step("On a 404 it falls back to the LoRA route"):
        outcome = finetune_cli.delete(ProxyReply(404, {"detail": "This run is of another kind"}))
        outcome.expect_requests(hosted, lora)
        outcome.expect_success()

    with step('On a 500 whose text holds "HTTP 404" it does not'):
        outcome = finetune_cli.delete(
            ProxyReply(500, {"detail": "helm uninstall failed: HTTP 404 Not Found"})
        )
        outcome.expect_requests(hosted, repeats=True)
        outcome.expect_error()

import json

from harness.core import case, step
from harness.finetune import CliUnderTest, ProxyReply
from harness.finetune.vendors.prime.config import HOSTED_ROUTE
from harness.finetune.vendors.prime.recording_proxy import ProxyAnswer, RecordedRequest


@case(
    "C47",
    title="The CLI prints no part of a token or a secret",
    seconds=1.5,
    optional_in=["hosted", "acceptance"],
)
def test_cli_prints_no_secret(finetune_cli: CliUnderTest) -> None:
    """The output is safe in a CI log, also on the day when the service answers badly."""
    finetune_cli.env_file("singular.env", "WANDB_API_KEY")
    finetune_cli.env_file("plural.env", "HF_TOKEN")
    without_id = {"jobId": "job1", "tokenValue": finetune_cli.recorder.token}

    def dispatch_in_each_format(reply: ProxyReply | ProxyAnswer | None = None) -> None:
        for as_json in (False, True):
            outcome = finetune_cli.dispatch("singular-first.toml", as_json=as_json, reply=reply)
            outcome.expect_no_leak()
            assert outcome.created(HOSTED_ROUTE).get("hfToken"), "It sent no secret, so it had none to print"

    def echo(request: RecordedRequest) -> ProxyReply:
        return ProxyReply(400, {"detail": f"Bad request: {json.dumps(request.body)}"})

    with step("A dispatch prints no token or secret, as text or as JSON"):
        dispatch_in_each_format()

    with step("A malformed reply makes it print none"):
        dispatch_in_each_format(ProxyReply(201, without_id))
        dispatch_in_each_format(ProxyReply(201, json.dumps(without_id)[:-2].encode()))

    with step("An error that echoes the request makes it print none"):
        dispatch_in_each_format(echo)

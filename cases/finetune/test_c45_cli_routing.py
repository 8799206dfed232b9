from harness.core import case, expect, step
from harness.finetune import CliUnderTest
from harness.finetune.settings import expect_whole
from harness.finetune.vendors.prime.config import HOSTED_ROUTE, LORA_ROUTE


@case(
    "C45",
    title="The CLI routes a TOML by its markers, whole",
    seconds=1,
    optional_in=["hosted", "acceptance"],
)
def test_cli_routing(finetune_cli: CliUnderTest) -> None:
    """One command takes both kinds of run, and neither reaches the wrong service or loses a setting."""
    with step("A config with a [deployment] GPU block takes the hosted route, whole"):
        for file in ("deployment.toml", "nodes.toml"):
            body = finetune_cli.dispatch(file).created(HOSTED_ROUTE)
            expect_whole(finetune_cli.sample(file), body.get("config"), f"the request for {file}")
            expect(
                "The list of cluster fields",
                [k for k in [*body, *body["config"]] if "cluster" in k.lower()],
                [],
            )

    with step('A config with type = "full_finetune" takes the hosted route'):
        marked = finetune_cli.dispatch("type.toml").created(HOSTED_ROUTE)

    with step("Neither [hosted] nor an empty [deployment] takes the hosted route"):
        finetune_cli.dispatch("false-markers.toml").expect_nothing_created(HOSTED_ROUTE)

    with step("A config with no marker takes the LoRA route"):
        body = finetune_cli.dispatch("lora.toml").created(LORA_ROUTE)
        expect("The model", body.get("model"), {"name": finetune_cli.sample("lora.toml")["model"]})

    with step("The config with the type marker arrived whole"):
        settings = finetune_cli.sample("type.toml")
        del settings["type"]  # The marker is the CLI's own, to pass on or not.
        expect_whole(settings, marked.get("config"), "the request for type.toml")

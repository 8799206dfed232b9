from harness.core import case, expect, step
from harness.finetune import CliUnderTest
from harness.finetune.leaks import expect_no_leak
from harness.finetune.vendors.prime.config import HOSTED_ROUTE


@case(
    "C46", title="The CLI lets env_files win over env_file", seconds=0.5, optional_in=["hosted", "acceptance"]
)
def test_cli_env_files(finetune_cli: CliUnderTest) -> None:
    """A run gets the credential that its author meant, not a stale one from the older setting."""
    singular = finetune_cli.env_file("singular.env", "HF_TOKEN", "WANDB_API_KEY")
    plural = finetune_cli.env_file("plural.env", "HF_TOKEN")
    source = dict.fromkeys(singular.values(), "env_file") | {plural["HF_TOKEN"]: "env_files"}
    bodies = []

    with step("env_files wins on a shared key, whichever comes first in the file"):
        for file in ("singular-first.toml", "plural-first.toml"):
            bodies.append(body := finetune_cli.dispatch(file).created(HOSTED_ROUTE))
            expect(f"With {file}, the source of HF_TOKEN", source.get(body.get("hfToken", "")), "env_files")

    with step("A key that only env_file has is kept"):
        for body in bodies:
            expect("The source of WANDB_API_KEY", source.get(body.get("wandbApiKey", "")), "env_file")

    with step("The secrets stay out of the config"):
        expect_no_leak(finetune_cli.secrets, "`config`", [body.get("config") for body in bodies])

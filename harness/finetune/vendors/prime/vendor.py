"""The entry point `prime`."""

import shutil

from harness.core import Missing, Skip
from harness.core.capabilities import Capability, Need, present
from harness.core.user_values import masked_command
from harness.finetune.vendor import FinetuneVendor
from harness.finetune.vendors.prime.cli_under_test import version_of
from harness.finetune.vendors.prime.client import PrimeClient
from harness.finetune.vendors.prime.recipes import PrimeRecipes


class PrimeIntellect(FinetuneVendor):
    full_kind = "DEDICATED_FULL_FT"
    settings_field = "runConfig"
    cluster_field = "primeClusterId"

    @property
    def api_root(self) -> str:
        return self.section.url.removesuffix("/api/v1") + "/api/v1"

    def read_recipes(self) -> PrimeRecipes:
        return PrimeRecipes(self.section)

    def connect(self, token: str, attempts: int) -> PrimeClient:
        request, dispatch = (self.target.deadline(key).seconds for key in ("request", "finetune.dispatch"))
        return PrimeClient(
            self.section.url, token, timeout=request, dispatch_timeout=dispatch, attempts=attempts
        )

    def cli_variables(self, token: str) -> dict[str, str]:
        team = {"PRIME_TEAM_ID": self.section.team} if self.section.team else {}
        return team | {
            "PRIME_API_KEY": token,
            "PRIME_API_BASE_URL": self.section.url.removesuffix("/api/v1"),
            "PRIME_DISABLE_VERSION_CHECK": "1",
        }

    def probe_cli(self) -> Capability:
        if not (cli := self.section.cli):
            raise Skip(Missing.NOT_CONFIGURED, "the target names no CLI", "Set finetune.cli.command.")
        if not shutil.which(cli.command[0]):
            evidence = f"{masked_command(cli.command[:1])} is not a program on this machine"
            raise Skip(Missing.ABSENT, evidence, "Install it, or correct finetune.cli.command.")
        version = version_of(cli, self.target.deadline("finetune.cli"))
        return present(Need.FINETUNE_CLI, masked_command(cli.command), version)

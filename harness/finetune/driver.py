"""Probes, removal and orphans for hosted fine-tuning."""

import json
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import cached_property

from harness.core import registry
from harness.core.capabilities import Capability, Need
from harness.core.cases.catalog import CaseSpec, needs_of
from harness.core.driver import Driver, Findings, Found
from harness.core.errors import Inconclusive, Missing, Skip, UsageError
from harness.core.ownership.ledger import LedgerEntry
from harness.core.ownership.names import owned_name, owner_of
from harness.core.ownership.spending import Cost
from harness.core.probing import probed
from harness.core.run import Run
from harness.core.secrets import MASK, Masked
from harness.core.target import Target
from harness.core.target.finetune import FinetuneSection
from harness.core.user_values import masked
from harness.core.waiting import Overdue, poll
from harness.finetune.training_config import Recipes
from harness.finetune.vendor import FinetuneVendor, RunNotFound, RunRecord, TrainingApi

KIND = "training run"
_USUAL_RUN_HOURS = 0.25


class FinetuneDriver(Driver):
    name = "finetune"

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.section = target.finetune or FinetuneSection(api=False)
        vendor = registry.load(registry.FINETUNE_VENDORS, self.section.vendor)
        self.vendor: FinetuneVendor = vendor(target, self.section)

    @cached_property
    def recipes(self) -> Recipes:
        return self.vendor.read_recipes()

    @cached_property
    def client(self) -> TrainingApi:
        return self.vendor.connect(self.token(), attempts=8)

    @cached_property
    def admin_client(self) -> TrainingApi:
        return self.vendor.connect(self.token(self.section.admin_token_env), attempts=8)

    def token(self, variable: str | None = None) -> str:
        variable = variable or self.section.token_env
        if not (token := self.target.secret(variable)):
            raise Inconclusive(f"{variable} is not set", code="credentials")
        return token

    def end(self) -> None:
        for name in ("client", "admin_client"):
            if client := self.__dict__.pop(name, None):
                client.close()

    def scopes(self) -> set[str]:
        return {self.section.url} if self.section.api else set()

    def probe(self, cases: Sequence[CaseSpec]) -> Findings:
        needs = set(needs_of(cases, self.name))
        findings = Findings()
        if needs - {Need.FINETUNE_CLI}:
            self.recipes  # noqa: B018 - reading them checks the user's files
            if any(case.id == "C41" for case in cases):
                self._check_download_command()
            findings.capabilities += self._probe_api()
            if self.section.api:
                findings.identity["finetune"] = self.section.url
        if Need.FINETUNE_CLI in needs:
            findings.capabilities.append(cli := probed(Need.FINETUNE_CLI, self.vendor.probe_cli))
            if cli.version:
                findings.versions["finetune_cli"] = cli.version
        return findings

    def named(self, name: str, team: str | None, patience: float) -> list[RunRecord]:
        """The runs with this name. A listing can lag behind a dispatch, so it is read for a while."""
        deadline = replace(self.target.deadline("finetune.lookup"), seconds=patience)

        def listed() -> list[RunRecord]:
            return [run for run in self.client.runs(team) if run.name == name]

        with suppress(Overdue):
            return poll(f"a run named {name}", listed, bool, deadline)
        return []

    def remove(self, entry: LedgerEntry) -> None:
        if "id" in entry.ref:
            runs = [run] if (run := self.client.read(entry.ref["id"])) else []
        else:
            # Its process died, or got no reply, with the dispatch perhaps still on its way.
            waits = ("lookup",) if entry.ref.get("seen") else ("dispatch", "lookup")
            settled = entry.at + sum(self.target.deadline(f"finetune.{key}").seconds for key in waits)
            patience = 0 if entry.ref.get("refused") else settled - time.time()
            runs = self.named(entry.name, entry.ref.get("team"), patience)
        for run in runs:
            with suppress(RunNotFound):
                self.client.delete(run.id)
            self.wait_gone(run.id)

    def wait_gone(self, run_id: str) -> None:
        deadline = self.target.deadline("finetune.delete")
        poll(f"run {run_id} to read as gone", lambda: self.client.read(run_id), lambda run: not run, deadline)

    def find(self) -> list[Found]:
        teams = [self.section.team, *filter(None, [self.section.cordoned_team])] if self.section.api else []
        runs = {run.id: run for team in teams for run in self.client.runs(team)}
        return [
            Found(LedgerEntry(self.name, self.section.url, KIND, run.name, {"id": run.id}), owner)
            for run in runs.values()
            if (owner := owner_of(run.name))
        ]

    def estimate(self, case: CaseSpec, variant: str | None) -> Cost:
        gpu_hours = sum(config.gpus for config, _ in self.recipes.of_case(case.id)) * _USUAL_RUN_HOURS
        return Cost(gpu_hours * (self.section.usd_per_gpu_hour or 0), gpu_hours)

    def preview(self, case: CaseSpec, run: Run, *, server: bool) -> str:
        lines = ["# The service has no dry run, so nothing was sent."] if server else []
        if Need.FINETUNE_CLI in case.needs:
            lines.append("# Runs the CLI against a proxy on this machine. Nothing reaches the service.")
        for config, team in self.recipes.of_case(case.id):
            hidden = replace(config, secrets=dict.fromkeys(config.secrets, MASK))
            body = masked(hidden.request(owned_name(run.owner(), "case-run"), team))
            lines.append(f"# POST {self.vendor.api_root}{config.route}")
            lines.append(json.dumps(body, indent=2, ensure_ascii=False))
        return Masked("".join(f"{line}\n" for line in lines)) or super().preview(case, run, server=server)

    def _probe_api(self) -> Iterator[Capability]:
        yield (api := probed(Need.FINETUNE, self._probe_listing))
        yield probed(Need.FINETUNE_LORA, lambda: self._probe_lora(api))
        yield probed(Need.FINETUNE_CLUSTER, self._probe_cluster)

    def _probe_listing(self) -> str:
        if not self.section.api:
            raise Skip(Missing.NOT_CONFIGURED, "finetune.api is false", "Remove it to test the service.")
        if not self.target.secret(variable := self.section.token_env):
            raise Skip(Missing.NO_CREDENTIALS, f"{variable} is not set", "Set it to an API key.")
        with closing(self.vendor.connect(self.token(), attempts=2)) as client:
            client.check_access(self.section.team)
        return f"{self.section.url} lists training runs"

    def _probe_lora(self, api: Capability) -> Capability:
        if not self.section.lora:
            raise Skip(
                Missing.NOT_CONFIGURED, "finetune.lora is false", "Name a service that takes LoRA runs."
            )
        if (admin := self.section.admin_token_env) and not self.target.secret(admin):
            raise Skip(Missing.NO_CREDENTIALS, f"{admin} is not set", "Set it to an admin's API key.")
        return api

    def _probe_cluster(self) -> str:
        if backing := self.section.backing_cluster:
            return f"the target names the context {backing.context}"
        remedy = "Set finetune.backing_cluster to see namespaces, releases and pods."
        raise Skip(Missing.NOT_CONFIGURED, "the target names no backing cluster", remedy)

    def _check_download_command(self) -> None:
        """Before a run has been paid for."""
        for program in self.section.download_command[:1]:
            if not shutil.which(program):
                raise UsageError(
                    f"{self.target.file}: finetune.download_command: {program} is not a program on this machine. "
                    "Install it, or correct the key."
                )

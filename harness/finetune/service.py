"""The hosted service, as one case uses it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from harness.core.capabilities import Need
from harness.core.clients.http import ApiError
from harness.core.errors import Failure, Inconclusive, Missing, Skip
from harness.core.run import CaseRun
from harness.core.timeline import assumed, not_checked, note
from harness.finetune.backing_cluster import BackingClusterReader, RunOnCluster
from harness.finetune.download import read_back
from harness.finetune.driver import KIND, FinetuneDriver
from harness.finetune.hosted_run import HostedRun
from harness.finetune.training_config import TrainingConfig
from harness.finetune.vendor import ConfigRefused, DispatchReceipt, ListedCheckpoint

# These say something about the caller or the way to the service, and nothing about what was asked for.
_NO_JUDGEMENT = (None, 401, 402, 408, 429, 500, 502, 504)
_ABOUT_PLACEMENT = re.compile(r"cluster|cordon|capacity", re.IGNORECASE)
_ABOUT_RETIREMENT = re.compile(r"retired|no longer", re.IGNORECASE)


class Finetune:
    """The hosted training service. What a case dispatches is in the ledger, counts against the spending cap,
    and is deleted afterwards.

    `section` is the target's `finetune` section. `recipes` holds the configs: `short`, `saving` (with a
    checkpoint), `long` (still live when it is deleted), `crashing`, `unusual`, `lora` and `with_secrets()`.
    """

    def __init__(self, driver: FinetuneDriver, case_run: CaseRun, view: BackingClusterReader | None) -> None:
        self.recipes = driver.recipes
        self.section = driver.section
        self.vendor = driver.vendor
        self._driver, self._case_run, self._view = driver, case_run, view

    def dispatch(self, config: TrainingConfig, team: str | None = None) -> HostedRun:
        """Start a run for this team, or for the target's, and do not wait for it."""
        self._check_store(config)
        name = self._case_run.name("run")
        receipt = self._send(config, name, team or self.section.team)
        note(f"dispatched as {name}", f"run {receipt.run_id}")
        if store := config.outlasting_store:
            self._case_run.warnings.append(f"What run {receipt.run_id} writes to {store} stays there.")
        backing = None
        if config.full and self._view and (layout := self.section.backing_cluster):
            backing = RunOnCluster(self._view, layout, self._driver.target, name, receipt)
            self._case_run.stack.callback(self._warn_if_left, backing)
        run = HostedRun(self._driver, config, receipt, backing)
        self._case_run.on_failure.append(run.attach_evidence)
        return run

    @contextmanager
    def must_not_object_to(self, word: str) -> Iterator[None]:
        """Around a dispatch: a refusal that blames a field with this word fails the case. Any other may be
        the config's fault, and is an error.
        """
        try:
            yield
        except ConfigRefused as refusal:
            if any(word in field.lower() for field in refusal.fields):
                raise Failure(f"The dispatch was refused: {refusal}", expected="accepted") from None
            hint = "Name a config that this service accepts in finetune.full_config."
            raise Inconclusive(f"{str(refusal).strip()}. {hint}", code="assumption") from None

    def dispatch_lora(self) -> HostedRun:
        """Start a shared LoRA run. It skips on a service that has retired them, whose refusal has no
        documented status.
        """
        try:
            return self.dispatch(self.recipes.lora)
        except ApiError as refusal:
            blames_the_config = isinstance(refusal, ConfigRefused) and bool(refusal.fields)
            for_another_cause = blames_the_config or refusal.status in (*_NO_JUDGEMENT, 503)
            if for_another_cause and not _ABOUT_RETIREMENT.search(str(refusal)):
                raise
            evidence = f"The service takes no shared LoRA run: {refusal}".strip()
            if Need.FINETUNE_LORA in self._case_run.target.capabilities:
                raise Failure(f"The target declares {Need.FINETUNE_LORA}. {evidence}") from None
            remedy = "Set finetune.lora to false, or name a config that it takes in finetune.lora_config."
            raise Skip(Missing.UNSUPPORTED, evidence, remedy) from None

    def dispatch_crashing(self, check: str) -> HostedRun | None:
        """Start a run that crashes. If the service refuses the default config at once, it gives None, and
        `check` is not checked.
        """
        try:
            return self.dispatch(self.recipes.crashing)
        except ConfigRefused as refusal:
            hint = "Name a config that is accepted and then crashes in finetune.crash_config"
            if self.section.crash_config:
                raise Inconclusive(f"{str(refusal).strip()}. {hint}.", code="assumption") from None
            not_checked(check, f"{hint}. The default was refused: {refusal}")
            return None

    def lists_checkpoint(self, run: HostedRun, check: str) -> bool:
        """Whether the service must list a checkpoint of this run. If not, `check` is not checked."""
        if run.config.last_checkpoint is None:
            not_checked(
                check, f"The run saves to {run.config.outlasting_store or 'no storage of the service'}"
            )
        return run.config.last_checkpoint is not None

    def can_download(self, check: str) -> bool:
        """Whether the target has a `download_command`. If not, `check` is not checked."""
        if not self.section.download_command:
            not_checked(check, "The target has no finetune.download_command")
        return bool(self.section.download_command)

    def read_back(self, run: HostedRun, checkpoint: ListedCheckpoint) -> int:
        """Download a checkpoint, check its files, and give its size in bytes. It lands beside the ledger, so
        that after `kill -9` a sweep removes it.
        """
        return read_back(self._driver, run.id, checkpoint, self._case_run.run.ledger.folder)

    def expect_refused(self, config: TrainingConfig, team: str) -> None:
        """Fail unless this team's dispatch is refused for want of a cluster. Any other refusal would come
        with no cordon at all.
        """
        try:
            run = self.dispatch(config, team)
        except ApiError as refusal:
            if refusal.status in (*_NO_JUDGEMENT, 403):
                raise
            with assumed("a refusal for want of a cluster says so; check finetune.cordoned_team"):
                if not _ABOUT_PLACEMENT.search(str(refusal).replace(team, "")):
                    raise Failure(f"This one does not: {refusal}") from None
            note(f"refused: {refusal}")
        else:
            placed = run.read().raw.get(self.vendor.cluster_field)
            message = f"Team {team} has only cordoned clusters, yet run {run.id} was accepted on {placed}"
            raise Failure(message, expected="a refusal", observed="accepted")

    def _check_store(self, config: TrainingConfig) -> None:
        remedy = "Set finetune.may_write_volume to true if it may."
        if store := config.omitted_store:
            not_checked(f"A run on {store}", f"It was left out, since a run's output stays there. {remedy}")
        if store := config.outlasting_store:
            if not self.section.may_write_volume:
                raise Skip(Missing.UNSAFE, f"The run needs {store}, where its output would stay", remedy)
            self._driver.client.check_store(config, self.section.team)

    def _send(self, config: TrainingConfig, name: str, team: str | None) -> DispatchReceipt:
        driver, ledger = self._driver, self._case_run.run.ledger
        rate = config.gpus * (self.section.usd_per_gpu_hour or 0)
        entry = self._case_run.own(
            driver.name, self.section.url, KIND, name, {"team": team}, usd_per_hour=rate, gpus=config.gpus
        )
        try:
            receipt = driver.client.dispatch(config, name, team)
        except ApiError as error:
            if not error.transient or error.status == 429:
                ledger.add(replace(entry, ref=entry.ref | {"refused": True}))
                raise
            note(f"looking the run up by name, after: {error}")
            found = driver.named(name, team, driver.target.deadline("finetune.lookup").seconds)
            if not found:
                raise
            # The ledger keeps only the name, so that teardown would also find a twin made by a gateway.
            ledger.add(replace(entry, ref=entry.ref | {"seen": True}))
            return DispatchReceipt(found[0].id)
        rate = max(rate, config.gpus * (receipt.usd_per_gpu_hour or 0))
        ledger.add(replace(entry, ref=entry.ref | {"id": receipt.run_id}, usd_per_hour=rate))
        return receipt

    def _warn_if_left(self, backing: RunOnCluster) -> None:
        """The namespace is the service's to remove. It may hold GPUs, so one that stays is named."""
        with suppress(Inconclusive):
            if backing.namespace_state() == "present":
                self._case_run.warnings.append(
                    f"Namespace {backing.namespace} is still on the backing cluster, "
                    f"with {backing.describe_pods()}."
                )

"""The hosted service, as one case uses it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from harness.core.errors import Failure, Inconclusive
from harness.core.http import ApiError
from harness.core.run import CaseRun
from harness.core.timeline import note
from harness.finetune.backing import ClusterView, Footprint
from harness.finetune.client import Invalid, Receipt
from harness.finetune.config import Config
from harness.finetune.driver import KIND, FinetuneDriver
from harness.finetune.hosted_run import HostedRun

# These say something about the caller, and nothing about clusters.
_NOT_ABOUT_PLACEMENT = (None, 401, 402, 403, 408, 429, 500, 502, 504)


@contextmanager
def must_not_object_to(word: str) -> Iterator[None]:
    """A refusal that blames a field with this word fails the case. Any other may be the config's fault."""
    try:
        yield
    except Invalid as refusal:
        if any(word in field.lower() for field in refusal.fields):
            raise Failure(f"The dispatch was refused: {refusal}", expected="accepted") from None
        hint = "Name a config that this service accepts in finetune.full_config."
        raise Inconclusive(f"{refusal}. {hint}", code="assumption") from None


class Finetune:
    def __init__(self, driver: FinetuneDriver, case_run: CaseRun, view: ClusterView | None) -> None:
        self.recipes = driver.recipes
        self.section = driver.section
        self._driver, self._case_run, self._view = driver, case_run, view

    def dispatch(self, config: Config, team: str | None = None) -> HostedRun:
        name = self._case_run.name("run")
        receipt = self._send(config, name, team or self.section.team)
        note(f"dispatched as {name}", f"run {receipt.run_id}")
        footprint = None
        if config.full and self._view and (layout := self.section.backing_cluster):
            footprint = Footprint(self._view, layout, self._driver.target, name, receipt)
            self._case_run.stack.callback(self._warn_if_left, footprint)
        run = HostedRun(self._driver, config, receipt, footprint)
        self._case_run.on_failure.append(run.attach_evidence)
        return run

    def expect_refused(self, config: Config, team: str) -> None:
        try:
            run = self.dispatch(config, team)
        except ApiError as refusal:
            if refusal.status in _NOT_ABOUT_PLACEMENT:
                raise
            note(f"refused: {refusal}")
        else:
            placed = run.read().raw.get("primeClusterId")
            message = f"Team {team} has only cordoned clusters, yet run {run.id} was accepted on {placed}"
            raise Failure(message, expected="a refusal", observed="accepted")

    def _send(self, config: Config, name: str, team: str | None) -> Receipt:
        driver, ledger = self._driver, self._case_run.run.ledger
        rate = config.gpus * (self.section.usd_per_gpu_hour or 0)
        thing = self._case_run.own(
            driver.name, self.section.url, KIND, name, {"team": team}, usd_per_hour=rate, gpus=config.gpus
        )
        try:
            receipt = driver.client.create(config.route, config.request(name, team))
        except ApiError as error:
            if not error.transient or error.status == 429:
                ledger.add(replace(thing, ref=thing.ref | {"refused": True}))
                raise
            note(f"looking the run up by name, after: {error}")
            found = driver.named(name, team, driver.target.deadline("finetune.lookup").seconds)
            if not found:
                raise
            # The ledger keeps only the name, so that teardown would also find a twin made by a gateway.
            return Receipt(found[0].id)
        ledger.add(replace(thing, ref=thing.ref | {"id": receipt.run_id}))
        return receipt

    def _warn_if_left(self, footprint: Footprint) -> None:
        """The namespace is the service's to remove. It may hold GPUs, so one that stays is named."""
        with suppress(Inconclusive):
            if footprint.namespace_state() == "present":
                self._case_run.warnings.append(
                    f"Namespace {footprint.namespace} is still on the backing cluster, "
                    f"with {footprint.describe_pods()}."
                )

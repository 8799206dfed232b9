"""One dispatched run, as a case follows it."""

import json
import re
from collections.abc import Callable
from itertools import pairwise

from harness.core.clients.http import ApiError
from harness.core.errors import Failure, Inconclusive, Missing, Skip
from harness.core.timeline import assumed, attach, not_checked, note
from harness.core.waiting import poll
from harness.finetune.backing_cluster import RunOnCluster
from harness.finetune.driver import FinetuneDriver
from harness.finetune.leaks import expect_no_leak
from harness.finetune.training_config import TrainingConfig
from harness.finetune.vendor import (
    LIVE,
    TERMINAL,
    WAITING,
    DispatchReceipt,
    ListedCheckpoint,
    RunNotFound,
    RunRecord,
)

_STAGES = {status: stage for stage, statuses in enumerate((WAITING, LIVE, TERMINAL)) for status in statuses}
_TRACEBACK = re.compile(r"^.*Traceback \(most recent call last\)", re.MULTILINE)


class HostedRun:
    """One dispatched run, with its `id`, its `config`, and the `statuses` that it has been seen in."""

    def __init__(
        self,
        driver: FinetuneDriver,
        config: TrainingConfig,
        receipt: DispatchReceipt,
        backing: RunOnCluster | None,
    ) -> None:
        self.id = receipt.run_id
        self.config = config
        self.backing = backing
        self.statuses: list[str] = []
        self._driver, self._client, self._receipt = driver, driver.client, receipt
        self._deadline = driver.target.deadline

    def on_cluster(self, check: str) -> RunOnCluster | None:
        """The run's place on the backing cluster. Where that is out of sight, `check` is not checked."""
        if self.backing is None:
            not_checked(check, "The target has no finetune.backing_cluster")
        return self.backing

    def secrets(self) -> dict[str, str]:
        """The secrets that the run's pods need, by name."""
        if not self._receipt.token:
            raise Inconclusive("The dispatch gave no per-run token, so there is none to look for")
        return self.config.secrets_for_pods | {"the per-run token": self._receipt.token}

    def read(self) -> RunRecord:
        """The run's record now. Fail if it reads as gone."""
        if (found := self._client.read(self.id)) is None:
            raise Failure(f"Run {self.id} reads as gone, and should exist", expected="a run", observed=404)
        if self.statuses[-1:] != [found.status]:
            self.statuses.append(found.status)
            note(found.status, f"run {self.id}", "begin" if found.status == "RUNNING" else "mark")
        return found

    def wait_started(self) -> RunRecord:
        """Wait until it is running, or already at its end."""
        return poll(
            f"run {self.id} to start",
            self.read,
            lambda run: _STAGES.get(run.status, 0) > 0,
            self._deadline("finetune.start"),
        )

    def wait_running(self) -> None:
        """Wait until it has started, and fail unless it is running."""
        if (run := self.wait_started()).status == "COMPLETED":
            raise Inconclusive(
                f"Run {self.id} ended too soon to be deleted while live. Raise finetune.live_steps."
            )
        if run.status != "RUNNING":
            raise Failure(f"It should be running, but {run}", expected="RUNNING", observed=run.status)

    def wait_ended(self) -> None:
        """Wait until it has ended, in any way."""
        poll(
            f"run {self.id} to end", self.read, lambda _: self._first_end(), self._deadline("finetune.finish")
        )

    def expect_end(self, status: str, within: str) -> None:
        """Fail unless it ends with this status. `within` is the limit's key under `timeouts.finetune`."""
        poll(
            f"run {self.id} to read as {status}",
            self.read,
            lambda _: self._first_end() == status,
            self._deadline(f"finetune.{within}"),
            terminal=lambda run: str(run) if self._first_end() else None,
        )

    def _first_end(self) -> str | None:
        """An earlier wait may have seen the end already. What follows it is for `expect_only_forward`."""
        return next((status for status in self.statuses if status in TERMINAL), None)

    def wait_checkpoint(self) -> ListedCheckpoint:
        """Wait until the checkpoint from the run's end is listed as ready."""
        least = self.config.last_checkpoint or 0

        def last(status: str, listed: list[ListedCheckpoint]) -> ListedCheckpoint | None:
            newest = max(listed, key=lambda checkpoint: checkpoint.step, default=None)
            return newest if newest and newest.step >= least and newest.status == status else None

        listed = poll(
            f"the last checkpoint of run {self.id} to be READY",
            lambda: self._client.checkpoints(self.id),
            lambda listed: last("READY", listed),
            self._deadline("finetune.checkpoint"),
            terminal=lambda listed: str(failed) if (failed := last("FAILED", listed)) else None,
            describe=lambda listed: "; ".join(map(str, listed[-5:])) or "it lists no checkpoint",
        )
        ready = max(listed, key=lambda checkpoint: checkpoint.step)
        note(str(ready), f"run {self.id}", "checkpoint")
        return ready

    def wait_crashed(self) -> None:
        """Wait for evidence of a crash. Until there is some, a status of RUNNING may simply be true."""

        def evidence() -> str | None:
            if (run := self.read()).status == "FAILED":
                return str(run)
            if self.backing:
                return self.backing.crash()
            return "its log holds a traceback" if _TRACEBACK.search(self._client.logs(self.id)) else None

        self.wait_started()
        with assumed("this config crashes its workload; if not, name one that does in finetune.crash_config"):
            seen = poll(
                f"run {self.id} to crash",
                evidence,
                bool,
                self._deadline("finetune.finish"),
                terminal=lambda _: f"it is {self.statuses[-1]}" if self.statuses[-1] in TERMINAL else None,
                describe=lambda _: f"it is {self.statuses[-1]}",
            )
        note(f"crashed: {seen}", f"run {self.id}", "end")

    def expect_only_forward(self) -> None:
        """Fail if its status has ever gone back."""
        self.read()
        known = [status for status in self.statuses if status in _STAGES]
        for before, after in pairwise(known):
            if _STAGES[after] < _STAGES[before] or (before in TERMINAL and after != before):
                path = " > ".join(self.statuses)
                raise Failure(f"Run {self.id} went from {before} back to {after}: {path}", observed=path)

    def _reported(self, field: str) -> object:
        """A field of the record that only the source of the vendor's client tells of."""
        value = self.read().raw.get(field)
        with assumed(f"a run's record has `{field}`"):
            if value is None:
                raise Failure(f"That of run {self.id} has none.")
        return value

    def reported_settings(self) -> object:
        """The config, as the run's record holds it."""
        return self._reported(self._driver.vendor.settings_field)

    def reported_cluster(self) -> str:
        """The cluster that the run's record names."""
        return str(self._reported(self._driver.vendor.cluster_field))

    def expect_secrets_hidden(self) -> None:
        """Fail if any part of a secret is in its logs, its record or the listing."""
        secrets = self.config.secrets | self.secrets()
        deadline = self._deadline("finetune.mirror")
        with assumed("a run that has started has a log"):
            logs = poll(f"the log of run {self.id}", lambda: self._client.logs(self.id), bool, deadline)
        expect_no_leak(secrets, "the run's log", logs)
        if (most := self._client.log_lines) and len(logs.splitlines()) >= most:
            not_checked("Secrets in the start of the run's log", f"The service gives its last {most:,} lines")
        expect_no_leak(secrets, "the run's record", self.read().raw)
        listing = self._client.runs(self._driver.section.team)
        if self.id not in [run.id for run in listing]:
            raise Inconclusive(f"The listing lacks run {self.id}, so it shows nothing about its secrets")
        expect_no_leak(secrets, "the listing", [run.raw for run in listing])
        for container, text in self.backing.logs() if self.backing else ():
            expect_no_leak(secrets, f"the log of {container}", text)

    def delete(self) -> None:
        """Delete it as its owner does, and do not wait."""
        try:
            self._client.delete(self.id)
            note("deleted", f"run {self.id}")
        except RunNotFound:
            # A retry meets this when its first try worked. Reading back decides.
            note("the delete answers 404", f"run {self.id}")

    def hosted_delete_status(self) -> str:
        """Try the delete route for full fine-tunes, and give the HTTP status of the refusal, or "a success".
        It skips without an admin's key.
        """
        try:
            return self._status_of(self._driver.admin_client.delete_hosted)
        except ApiError as refusal:
            if refusal.status != 403:
                raise
            remedy = "Name the variable with an admin's key in finetune.admin_token_env."
            raise Skip(
                Missing.NO_PERMISSION, f"Hosted delete is for admins: {refusal}".strip(), remedy
            ) from None

    def lora_delete_status(self) -> str:
        """The same for the route that an owner uses."""
        return self._status_of(self._client.delete)

    def wait_gone(self) -> None:
        """Wait until it reads as gone and has left the listing."""
        self._driver.wait_gone(self.id)
        poll(
            f"run {self.id} to leave the listing",
            lambda: [str(run) for run in self._client.runs(self._driver.section.team) if run.id == self.id],
            lambda listed: not listed,
            self._deadline("finetune.delete"),
        )
        note("gone", f"run {self.id}", "end")

    def attach_evidence(self) -> None:
        try:
            if run := self._client.read(self.id):
                attach(f"{self.id}.json", json.dumps(run.raw, indent=2))
                attach(f"{self.id}.log", self._client.logs(self.id))
            if self.backing and (pods := self.backing.pods()):
                attach(f"{self.id}-pods.json", json.dumps(pods, indent=2))
        except Inconclusive as error:
            attach(f"{self.id}-unread.txt", str(error))

    def _status_of(self, delete: Callable[[str], None]) -> str:
        try:
            delete(self.id)
        except ApiError as error:
            if error.transient or error.code == "credentials":
                raise
            return str(error.status)
        return "a success"

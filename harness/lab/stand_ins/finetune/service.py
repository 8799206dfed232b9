"""What the stand-in does for each call: placement, tokens, and the life of a run."""

import json
import secrets
import threading
from collections.abc import Callable
from typing import Any

from werkzeug.exceptions import Conflict, Forbidden, NotFound

from harness.lab.stand_ins.finetune.runs import Run
from harness.lab.stand_ins.finetune.workload import Job, Workload

FULL, SHARED = "DEDICATED_FULL_FT", "SHARED_RFT_HOSTED"
CORDONED, OPEN = "cluster-cordoned", "cluster-open"
CORDONED_TEAM = "team-cordoned"
# The clusters that each team may use, in the order in which they are tried.
_CLUSTERS: dict[str | None, tuple[str, ...]] = {
    None: (CORDONED, OPEN),
    "team-lab": (CORDONED, OPEN),
    CORDONED_TEAM: (CORDONED,),
}
_KNOWN_KEYS = {"name", "max_steps", "model", "deployment", "trainer", "optim", "lr", "orchestrator", "env"}

Launcher = Callable[[Job], Workload]


def _known_only(table: dict[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in table.items() if key in _KNOWN_KEYS or key.startswith("num_")}
    return {key: _known_only(value) if isinstance(value, dict) else value for key, value in kept.items()}


class Service:
    def __init__(self, dedicated: Launcher, shared: Launcher, is_on: Callable[[str], bool]) -> None:
        self.is_on = is_on
        self._launchers = {FULL: dedicated, SHARED: shared}
        self._runs: dict[str, Run] = {}

    def dispatch_full(self, body: dict[str, Any]) -> dict[str, str]:
        usable = [
            c for c in self._clusters(body.get("teamId")) if c != CORDONED or self.is_on("cordon-ignored")
        ]
        if not usable and not self.is_on("cordoned-as-last-resort"):
            raise Conflict("No uncordoned cluster is available")
        config = _known_only(body["config"]) if self.is_on("known-keys-only") else body["config"]
        token = f"pit_{secrets.token_hex(24)}"
        given = {
            "PRIME_API_KEY": token,
            "HF_TOKEN": body.get("hfToken"),
            "WANDB_API_KEY": body.get("wandbApiKey"),
        }
        fields = {
            "name": body.get("name"),
            "teamId": body.get("teamId"),
            "primeClusterId": usable[0] if usable else CORDONED,
            "baseModel": config["model"]["name"],
            "runConfig": config,
        }
        if self.is_on("token-in-listing"):
            fields["notice"] = f"Reports with {token}"
        run = self._launch(FULL, fields, config, {name: value for name, value in given.items() if value})
        return {"runId": run.fields["id"], "jobId": f"job{secrets.token_hex(6)}", "tokenValue": token}

    def dispatch_shared(self, body: dict[str, Any]) -> Run:
        self._clusters(body.get("team_id"))
        config = {"max_steps": body.get("max_steps", 100), "orchestrator": {"env": body["environments"]}}
        fields = {
            "name": body.get("name"),
            "teamId": body.get("team_id"),
            "baseModel": body["model"]["name"],
            "environments": body["environments"],
        }
        return self._launch(SHARED, fields, config, {s["key"]: s["value"] for s in body.get("secrets", [])})

    def get(self, run_id: str, kind: str | None = None) -> Run:
        run = self._runs.get(run_id)
        if run is None or kind not in (None, run.fields["kind"]):
            raise NotFound(f"Run {run_id} not found")
        return run

    def of_team(self, team: str | None) -> list[Run]:
        """Newest first."""
        self._clusters(team)
        return [run for run in reversed(list(self._runs.values())) if run.fields["teamId"] == team]

    def delete(self, run: Run) -> None:
        """Answers at once. The record goes last, so a run that reads as gone holds nothing."""

        def uninstall() -> None:
            run.stop()
            self._runs.pop(run.fields["id"], None)

        threading.Thread(target=uninstall, daemon=True).start()

    def close(self) -> None:
        for run in list(self._runs.values()):
            run.stop()

    def _clusters(self, team: str | None) -> tuple[str, ...]:
        if team not in _CLUSTERS:
            raise Forbidden(f"You are not a member of team {team}")
        return _CLUSTERS[team]

    def _launch(
        self, kind: str, fields: dict[str, Any], config: dict[str, Any], secret: dict[str, str]
    ) -> Run:
        run_id = f"r{secrets.token_hex(6)}"
        plain = {
            "RUN_CONFIG": json.dumps(_known_only(config) if self.is_on("pod-gets-known-keys") else config)
        }
        if self.is_on("token-in-pod-spec"):
            plain["PRIME_API_KEY"] = secret.get("PRIME_API_KEY", "")
        if self.is_on("token-in-log"):
            plain["DEBUG_CREDENTIALS"] = "1"
        fields |= {"id": run_id, "kind": kind, "maxSteps": config.get("max_steps")}
        run = self._runs[run_id] = Run(fields, self._launchers[kind](Job(run_id, plain, secret)), self.is_on)
        return run

"""What the stand-in does for each call: placement, tokens, and the life of a run."""

import json
import secrets
from collections.abc import Callable
from typing import Any

from werkzeug.exceptions import Conflict, Forbidden, NotFound

from harness.lab.stand_ins.finetune.runs import MirroredRun
from harness.lab.stand_ins.finetune.schema import FREE_FORM
from harness.lab.stand_ins.finetune.workload import TrainerSpec, TrainerWorkload

FULL, SHARED = "DEDICATED_FULL_FT", "SHARED_RFT_HOSTED"
CORDONED, OPEN = "cluster-cordoned", "cluster-open"
CORDONED_TEAM = "team-cordoned"
# The clusters that each team may use, in the order in which they are tried.
_CLUSTERS: dict[str | None, tuple[str, ...]] = {
    None: (CORDONED, OPEN),
    "team-lab": (CORDONED, OPEN),
    CORDONED_TEAM: (CORDONED,),
}
USD_PER_GPU_HOUR = 2
VOLUMES = ("research",)

Launcher = Callable[[TrainerSpec], TrainerWorkload]


def _known_only(table: dict[str, Any]) -> dict[str, Any]:
    kept: dict[str, Any] = {key: {} if key in FREE_FORM else value for key, value in table.items()}
    return {key: _known_only(value) if isinstance(value, dict) else value for key, value in kept.items()}


class TrainingService:
    def __init__(self, dedicated: Launcher, shared: Launcher, is_on: Callable[[str], bool]) -> None:
        self.is_on = is_on
        self._launchers = {FULL: dedicated, SHARED: shared}
        self._runs: dict[str, MirroredRun] = {}
        self._deleted: dict[str, MirroredRun] = {}  # kept only under a fault
        self._asked_to_delete: set[str] = set()

    def dispatch_full(self, body: dict[str, Any]) -> dict[str, Any]:
        if body.get("teamId") == CORDONED_TEAM and self.is_on("cordoned-team-unknown"):
            raise NotFound(f"Team {CORDONED_TEAM} not found")
        if body.get("volume") not in (None, *VOLUMES):
            raise NotFound(f"Volume {body['volume']} not found")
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
            "WANDB_API_KEY": body.get("wandbApiKey") if "wandb" in config.get("monitors", {}) else None,
        }
        fields = {
            "name": body.get("name"),
            "teamId": body.get("teamId"),
            "primeClusterId": usable[0] if usable else CORDONED,
            "baseModel": config["model"]["name"],
            "runConfig": config,
            "volumeName": body.get("volume"),
        }
        if self.is_on("token-in-listing"):
            fields["notice"] = f"Reports with {token}"
        run = self._launch(FULL, fields, config, {name: value for name, value in given.items() if value})
        if self.is_on("full-reads-as-lora"):
            run.fields["kind"] = SHARED
        if self.is_on("accepted-run-is-lost"):
            self.delete(run)
        # Only `prime` 0.6.14 and 0.6.15 need a jobId, and the live service may no longer send one.
        ids = {"runId": run.fields["id"], "jobId": f"job{secrets.token_hex(6)}"}
        return ids | {"onDemand": True, "pricePerGpuHour": USD_PER_GPU_HOUR, "tokenValue": token}

    def dispatch_shared(self, body: dict[str, Any]) -> MirroredRun:
        self._clusters(body.get("team_id"))
        sources = [{"env": {"taskset": environment}} for environment in body["environments"]]
        config = {"max_steps": body.get("max_steps", 100), "orchestrator": {"train": {"source": sources}}}
        fields = {
            "name": body.get("name"),
            "teamId": body.get("team_id"),
            "baseModel": body["model"]["name"],
            "environments": body["environments"],
        }
        kind = FULL if self.is_on("lora-becomes-full") else SHARED
        return self._launch(kind, fields, config, {s["key"]: s["value"] for s in body.get("secrets", [])})

    def get(self, run_id: str, kind: str | None = None) -> MirroredRun:
        run = self._runs.get(run_id)
        if run is None or kind not in (None, run.fields["kind"]):
            raise NotFound(f"Run {run_id} not found")
        return run

    def of_team(self, team: str | None) -> list[MirroredRun]:
        """Newest first."""
        self._clusters(team)
        runs = (self._deleted if self.is_on("stays-listed") else {}) | self._runs
        return [run for run in reversed(runs.values()) if run.fields["teamId"] == team]

    def delete(self, run: MirroredRun) -> None:
        """As the vendor's does, the call itself uninstalls the release and then drops the record."""
        run_id = run.fields["id"]
        if self.is_on("first-delete-ignored") and run_id not in self._asked_to_delete:
            self._asked_to_delete.add(run_id)
            return
        run.stop()
        self._runs.pop(run_id, None)
        if self.is_on("stays-listed"):
            self._deleted[run_id] = run

    def close(self) -> None:
        for run in list(self._runs.values()):
            run.stop()

    def _clusters(self, team: str | None) -> tuple[str, ...]:
        if team not in _CLUSTERS:
            raise Forbidden(f"You are not a member of team {team}")
        return _CLUSTERS[team]

    def _launch(
        self, kind: str, fields: dict[str, Any], config: dict[str, Any], secret: dict[str, str]
    ) -> MirroredRun:
        run_id = f"r{secrets.token_hex(6)}"
        plain = {
            "RUN_CONFIG": json.dumps(_known_only(config) if self.is_on("pod-gets-known-keys") else config)
        }
        if self.is_on("token-in-pod-spec"):
            plain["PRIME_API_KEY"] = secret.get("PRIME_API_KEY", "")
        if self.is_on("token-in-log"):
            plain["DEBUG_CREDENTIALS"] = "1"
        fields |= {"id": run_id, "kind": kind, "maxSteps": config.get("max_steps")}
        run = self._runs[run_id] = MirroredRun(
            fields, self._launchers[kind](TrainerSpec(run_id, plain, secret)), self.is_on
        )
        return run

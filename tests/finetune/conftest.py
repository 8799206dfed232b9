"""A stand-in of each test's own, in process mode, so that no test here needs the cluster."""

from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest
import yaml

from harness.core.support.nested import merged
from harness.lab.stand_ins.finetune.part import stand_in


@dataclass
class FinetuneStandIn:
    target: dict
    tokens: list
    switches: set
    http: httpx.Client
    folder: Path

    def target_file(self, **changes):
        file = self.folder / "target.yaml"
        file.write_text(yaml.safe_dump(merged(self.target, changes)))
        return file

    def runs(self):
        return self.http.get("/rft/runs").raise_for_status().json()["runs"]

    def add_run(self, name):
        """Somebody else's run. It has no steps, so it costs nothing."""
        body = {"name": name, "config": {"model": {"name": "m"}, "max_steps": 0}}
        return self.http.post("/training/runs", json=body).raise_for_status().json()["runId"]


@pytest.fixture
def service(tmp_path, monkeypatch):
    switches, tokens = set(), []
    running, started = stand_in(tmp_path, switches.__contains__, None)
    dispatch = running.dispatch_full

    def dispatch_and_tell(body):
        receipt = dispatch(body)
        tokens.append(receipt["tokenValue"])
        return receipt

    running.dispatch_full = dispatch_and_tell
    for name, value in started.env.items():
        monkeypatch.setenv(name, value)
    headers = {"Authorization": f"Bearer {started.info['key']}"}
    with httpx.Client(base_url=f"{started.info['url']}/api/v1", headers=headers, trust_env=False) as http:
        yield FinetuneStandIn(started.target, tokens, switches, http, tmp_path)
    running.close()


@pytest.fixture
def run(mlconform, service):
    """`mlconform run` on the stand-in's target, with changes merged over it."""
    return lambda *ids, env=None, **changes: mlconform(
        "run", *ids, "--target", service.target_file(**changes), env=env
    )

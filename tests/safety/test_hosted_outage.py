"""A hosted API or a bucket that goes down at some phase of a run, and stays down until the run has ended."""

import re
from concurrent.futures import ThreadPoolExecutor
from functools import reduce

import httpx
import pytest

from harness.core.support.nested import dig
from harness.core.target import load_target
from harness.lab.components.s3.part import connect
from tests.front import hosted_front, reply

pytestmark = pytest.mark.full

# Each has its case, the key that names the server, and the first call of each phase.
OUTAGES = {
    "finetune-api": ("C40", "finetune.url", ["", "POST", r"GET \S+/runs/r", "DELETE"]),
    "finetune-teardown": ("C42", "finetune.url", ["DELETE"]),
    "hotload-api": ("C32", "hotload.api_url", ["", r"POST \S+/deployments", r"POST \S+hotLoads", "DELETE"]),
    "hotload-bucket": (
        "C32",
        "hotload.storage.endpoint",
        ["", "PUT", r"PUT \S+safetensors", r"DELETE \S+json"],
    ),
    "provider-api": ("C52", "provider.vast.url", ["", "PUT", r"GET \S+/instances/\d", "DELETE"]),
    "provider-bucket": (
        "C52",
        "provider.storage.endpoint",
        ["", r"PUT \S+order", r"GET \S+heartbeat", "DELETE"],
    ),
}
# Every try is still made, without the pauses between them.
NO_PAUSES = """
from botocore.retries.standard import ExponentialBackoff
from harness.core.clients import retry

retry._LONGEST_PAUSE = 0.05
ExponentialBackoff.delay_amount = lambda *_: 0.05
"""


def still_there(lab, target, run_id):
    """Read with none of the drivers' code."""

    def listed(url, variable, field):
        headers = {"Authorization": f"Bearer {target.secret(variable)}"}
        return httpx.get(url, headers=headers, trust_env=False, timeout=60).json().get(field, [])

    s3, hotload, finetune = lab.started("s3").info, target.hotload, target.finetune
    objects = connect(s3).list_objects_v2(Bucket=s3["bucket"]).get("Contents", [])
    names = [one["Key"].split("/")[1] for one in objects]
    names += [row["name"] for row in lab.control("provider", "meter") if row["running"]]
    names += [run["name"] for run in listed(f"{finetune.url}/api/v1/rft/runs", finetune.token_env, "runs")]
    for kind in ("gateways", "deployments"):
        items = listed(f"{hotload.api_url}/v1alpha1/inference/{kind}", hotload.token_env[0], "items")
        names += [item["spec"]["name"] for item in items]
    return {name for name in names if run_id in name}


@pytest.mark.parametrize("outage", OUTAGES)
def test_it_is_exit_3_with_a_page_and_every_leftover_listed(mlconform, lab, lab_with, tmp_path, outage):
    (tmp_path / "sitecustomize.py").write_text(NO_PAUSES)
    case, key, phases = OUTAGES[outage]
    target = load_target(lab_with("finetune", "hotload", "provider"))

    def check(phase):
        down, over = [], []

        def answer(head):
            if re.match(phase, head):
                down.append(head)
            return reply(503, "Service Unavailable") if down and not over else None

        with hosted_front(dig(target.model_dump(), *key.split(".")), answer) as url:
            changes = reduce(lambda inner, name: {name: inner}, reversed(key.split(".")), url)
            changes["provider"] = {"runpod": None, **changes.get("provider", {})}
            ran = mlconform("run", case, target=changes, env={"PYTHONPATH": str(tmp_path)})
            run_id, told = ran.report["run_id"], f"From {phase!r} on:\n{ran.output}"
            assert down, told
            assert ran.code == 3, told
            assert "Traceback" not in ran.output, told
            assert "The harness broke" not in ran.output, told
            assert (ran.out / "report.html").exists(), told
            assert still_there(lab, target, run_id) <= {one["name"] for one in ran.report["leftovers"]}, told
            over.append(True)
            swept = mlconform("sweep", "--yes", "--run", run_id, target=changes)
            assert swept.code == 0, swept.output
            assert still_there(lab, target, run_id) == set(), told

    with ThreadPoolExecutor() as together:
        list(together.map(check, phases))

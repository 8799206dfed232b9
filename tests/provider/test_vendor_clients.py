"""The vendors' own clients against the stand-ins. Each gets an empty home and only loopback URLs."""

import json
import subprocess

import pytest

from harness.lab.install.programs import python_env
from harness.lab.stand_ins.provider.part import install
from harness.lab.stand_ins.provider.rate_limits import FACTOR
from harness.provider.checks.serving import AdapterEndpoint
from harness.provider.jobs.job import PROMPT, Rental

RUNPOD = """
import runpod
runpod.api_key = given["key"]
endpoint = runpod.Endpoint(given["endpoint"])
done = endpoint.run({"order": given["released"]})
seen["output"], seen["done"] = done.output(timeout=120), done.status()
held = endpoint.run({"order": given["held"]})
deadline = time.monotonic() + 120
while held.status() != "IN_PROGRESS" and time.monotonic() < deadline:
    time.sleep(0.05)
seen["health"] = endpoint.health(timeout=60)
seen["cancel"], seen["cancelled"] = held.cancel(timeout=60)["status"], held.status()
"""

VAST = """
from vastai import VastAI
vast = VastAI(api_key=given["key"], server_url=given["url"])
seen["offers"] = vast.search_offers("gpu_name=RTX_3090 num_gpus=1 dph<1", order="dph_total", limit=4)
def paced(call, *arguments, **options):
    time.sleep(given["interval"])
    return call(*arguments, **options)
made = [
    paced(vast.create_instance, offer["id"], image="python:3.12-slim", label=given["label"], env={"A": "b"},
          onstart_cmd="sleep", args=["600"], cancel_unavail=True)["new_contract"]
    for offer in seen["offers"]
]
mine = lambda: [row for row in vast.show_instances() if row["label"] == given["label"]]
deadline = time.monotonic() + 120
while paced(vast.show_instance, made[0])["actual_status"] != "running" and time.monotonic() < deadline:
    time.sleep(0.05)
seen["made"], seen["listed"] = made, mine()
seen["destroyed"] = [paced(vast.destroy_instance, number) for number in made]
seen["left"], seen["read"] = mine(), vast.show_instance(made[0])
seen["charges"] = vast.show_invoices_v1(charges=True)["results"]
"""

OPENAI = """
from openai import BadRequestError, OpenAI
client = OpenAI(base_url=given["url"], api_key=given["key"])
chat = lambda model, **more: client.chat.completions.create(
    model=model, messages=[{"role": "user", "content": given["prompt"]}], **more)
seen["models"] = [model.id for model in client.models.list()]
seen["adapter"], seen["base"] = (chat(given[name]).choices[0].message.content for name in ("adapter", "base"))
seen["streamed"] = [chunk.choices[0].delta.content for chunk in chat(given["adapter"], stream=True)]
seen["completion"] = client.completions.create(model=given["adapter"], prompt=given["prompt"]).choices[0].text
try:
    chat("no-such-model")
except BadRequestError as error:
    seen["refusal"] = str(error)
"""


@pytest.fixture
def run_client(tmp_path):
    def run(prefix, script, env=None, **given):
        program = f"import json, sys, time\ngiven, seen = json.load(sys.stdin), {{}}\n{script}\nprint(json.dumps(seen))"
        ended = subprocess.run(
            [prefix / "bin" / "python", "-I", "-c", program],
            input=json.dumps(given),
            env={"HOME": str(tmp_path), "PATH": "/usr/bin:/bin", **(env or {})},
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=400,
        )
        assert ended.returncode == 0, ended.stderr
        return json.loads(ended.stdout.splitlines()[-1])

    return run


def test_the_runpod_sdk_submits_polls_and_cancels(rig, stand_ins, run_client):
    jobs, runpod = rig("runpod"), stand_ins["runpod"]
    owner, released, held = jobs.prepare(), jobs.prepare(), jobs.prepare()
    owner.queue()
    jobs.provider.cancel(owner.handle)
    released.release()
    seen = run_client(
        install(print),
        RUNPOD,
        {"RUNPOD_ENDPOINT_BASE_URL": runpod["queue_url"], "RUNPOD_API_BASE_URL": runpod["url"]},
        key=runpod["key"],
        endpoint=owner.handle.resource_id,
        released=released.spec.order_url,
        held=held.spec.order_url,
    )
    assert seen["done"] == "COMPLETED"
    assert seen["output"]["answer"] == released.lesson
    assert seen["health"]["jobs"]["inProgress"] == 1
    assert seen["health"]["workers"]["running"] == 1
    assert seen["cancel"] == seen["cancelled"] == "CANCELLED"


@pytest.mark.full
def test_the_vastai_client_searches_creates_and_destroys(rig, stand_ins, meters, run_client):
    jobs, vast = rig("vast"), stand_ins["vast"]
    label = jobs.case_run.name("sdk")
    Rental(jobs, label).open()
    prefix = python_env("vastai", ["vastai==1.9.1"], print)
    seen = run_client(prefix, VAST, {"VAST_URL": vast["url"]}, label=label, interval=4.5 / FACTOR, **vast)
    prices = [offer["dph_total"] for offer in seen["offers"]]
    assert len(prices) == 4
    assert prices == sorted(prices)
    assert {offer["gpu_name"] for offer in seen["offers"]} == {"RTX 3090"}
    assert [row["id"] for row in seen["listed"]] == seen["made"]  # on two pages
    assert seen["listed"][0]["actual_status"] == "running"
    assert seen["listed"][0]["extra_env"] == {"A": "b"}
    assert seen["destroyed"] == [{"success": True}] * 4
    assert seen["left"] == []
    assert seen["read"] is None
    assert seen["charges"][0]["source"] == f"instance-{seen['made'][-1]}"
    assert [(row["usd"] > 0, row["running"]) for row in meters(label)] == [(True, False)] * 4


@pytest.mark.full
def test_the_openai_client_reads_the_served_adapter(rig, stand_ins, run_client):
    jobs = rig("runpod")
    job = jobs.prepare()
    job.start()
    job.finish()
    endpoint = AdapterEndpoint(jobs, job)
    names = {"adapter": endpoint.adapter, "base": endpoint.base_model}
    prefix = python_env("openai", ["openai==3.51.0"], print)
    seen = run_client(
        prefix, OPENAI, url=endpoint.url, key=stand_ins["runpod"]["key"], prompt=PROMPT, **names
    )
    assert sorted(seen["models"]) == sorted(names.values())
    assert seen["adapter"] == seen["completion"] == job.lesson != seen["base"]
    assert seen["streamed"] == [*job.lesson, ""]
    assert "no-such-model" in seen["refusal"]

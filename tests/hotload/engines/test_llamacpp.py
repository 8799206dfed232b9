"""Against the real llama.cpp server."""

import shutil
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import pytest
import yaml

from harness.core import paths
from harness.core.ownership.ledger import Ledger
from harness.core.target import Target
from harness.hotload.answers.endpoint import Completions, conversations, for_each
from harness.hotload.driver import HotloadDriver
from tests.kube.helpers import run_id_of

PART = "llamacpp-hotload"
SERVERS = ["llamacpp", "llamacpp-lora"]


@pytest.fixture(scope="module")
def info(lab, lab_with):
    """For this module alone, since it adds results to every run on the lab."""
    lab_with("hotload")
    with lab.use([PART]):
        yield lab.started(PART).info


@pytest.fixture
def alone(info, tmp_path):
    """The arguments and variables for a target with one of the servers, as a user would write it."""

    def write(server, top=None, **changes):
        file = tmp_path / "alone.yaml"
        section = info["servers"][server] | {"token_env": None} | changes
        timeouts = {"hotload": {"load": 60}}  # a router that misses a loader's death takes all of it
        file.write_text(yaml.safe_dump({"hotload": section, "timeouts": timeouts, **(top or {})}))
        return ["--target", file]

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LLAMA_API_KEY", info["key"])
        yield write


def state_of(info, server):
    """Read with none of the driver's code: what is loaded, what it answers, and what its folder holds."""
    section, headers = info["servers"][server], {"Authorization": f"Bearer {info['key']}"}
    with httpx.Client(base_url=section["api_url"], headers=headers, trust_env=False, timeout=60) as api:
        models = {one["id"]: one.get("status", {}).get("value") for one in api.get("models").json()["data"]}
        question = {"model": "base", "prompt": section["prompt"], "max_tokens": 8, "temperature": 0}
        answer = api.post("v1/completions?autoload=false", json=question).json()["choices"][0]["text"]
    return models, answer, sorted(path.name for path in Path(section["folder"]["path"]).iterdir())


@contextmanager
def restarted(lab, server, **options):
    lab.control(PART, "restart", server=server, **options)
    try:
        yield
    finally:
        lab.control(PART, "restart", server=server)


def test_c34_on_the_lab_has_results_from_the_real_server(mlconform, info):
    before = [state_of(info, server) for server in SERVERS]
    ran = mlconform("run", "C34", "--target", "lab")
    assert ran.verdicts == dict.fromkeys(["C34", "C34[llamacpp]", "C34[llamacpp-lora]"], "pass"), ran.output
    for server in SERVERS:
        result = ran.case(f"C34[{server}]")
        assert [entry["check"] for entry in result["not_checked"]] == ["A rollback from a delta"]
        assert result["stand_ins"] == []
        assert ran.case("C34")["stand_ins"] == ["hotload"]
    assert [state_of(info, server) for server in SERVERS] == before


@pytest.mark.full
@pytest.mark.parametrize(
    ("server", "passing"), [("llamacpp", [32, 34, 35, 37, 38]), ("llamacpp-lora", [32, 34, 37, 38])]
)
def test_what_the_engine_can_do_passes_and_the_rest_says_why(mlconform, info, alone, server, passing):
    before = state_of(info, server)
    ran = mlconform("run", "hotload", "-n", "2", *alone(server))
    assert ran.verdicts == {f"C{n}": "pass" if n in passing else "skip" for n in range(30, 40)}, ran.output
    assert "llama.cpp has no control plane" in ran.case("C36")["reason"]
    assert state_of(info, server) == before


def test_a_cache_that_cannot_be_erased_is_known_with_the_upstream_link(mlconform, lab, alone):
    waivers = yaml.safe_load((paths.CASES / "hotload" / "upstream.yaml").read_text())
    with restarted(lab, "llamacpp-lora", without=["--slot-save-path"]):
        result = mlconform("run", "C34", *alone("llamacpp-lora", {"waivers": waivers})).case("C34")
    assert result["verdict"] == "known"
    assert result["failed_step"] == "Every replica serves B from a full snapshot"
    assert "llama.cpp/issues/26207" in result["reason"]


def kill_and_sweep(mlconform, info, server, target, steps, ledger):
    before = state_of(info, server)
    running = mlconform.start("run", "C34", *target)
    run_id = run_id_of(running)
    for step in steps:
        running.until(step)
    running.process.kill()
    running.wait()
    if ledger == "lost":
        shutil.rmtree(Ledger(run_id).folder, ignore_errors=True)
    swept = mlconform("sweep", "--yes", "--run", run_id, *target)
    assert swept.code == 0, (steps[-1], swept.output)
    assert state_of(info, server) == before, (steps[-1], swept.output)


def test_sweep_without_a_ledger_puts_back_the_server_of_a_killed_run(mlconform, info, alone):
    kill_and_sweep(
        mlconform, info, "llamacpp-lora", alone("llamacpp-lora"), ["Every replica serves B"], "lost"
    )


@pytest.mark.full
@pytest.mark.parametrize("server", SERVERS)
def test_after_a_kill_at_any_step_and_a_sweep_it_answers_as_before(mlconform, lab, info, alone, server):
    # With room for one model, the router's own is evicted, and must be loaded again.
    with restarted(lab, server, more=["--models-max", "1"]):
        steps = [step["name"] for step in mlconform("run", "C34", *alone(server)).case("C34")["steps"]]
        assert len(steps) == 6
        for count in range(1, len(steps) + 1):
            kill_and_sweep(mlconform, info, server, alone(server), steps[:count], ["kept", "lost"][count % 2])


@pytest.mark.full
def test_no_run_takes_another_s_weights_for_the_servers_own(mlconform, info, alone):
    before, target = state_of(info, "llamacpp-lora"), alone("llamacpp-lora")
    kept = mlconform("run", "C32", "C34", "--keep", *target)
    assert kept.code == 0, kept.output
    assert state_of(info, "llamacpp-lora")[1] != before[1]
    refused = mlconform("run", "C34", *target).case("C34")
    assert refused["verdict"] == "error"
    assert "mlconform sweep" in refused["reason"]
    assert mlconform("sweep", "--yes", *target).code == 0
    assert state_of(info, "llamacpp-lora") == before


def test_a_running_model_whose_file_is_gone_is_not_lost(mlconform, info, alone, tmp_path):
    before, file = (
        state_of(info, "llamacpp"),
        Path(info["servers"]["llamacpp"]["folder"]["path"], "base.gguf"),
    )
    aside = shutil.move(file, tmp_path)
    try:
        result = mlconform("run", "C32", *alone("llamacpp")).case("C32")
    finally:
        shutil.move(aside, file)
    assert result["reason_code"] == "unsafe"
    assert "the file of the running model base is no longer in" in result["reason"]
    assert state_of(info, "llamacpp") == before


@pytest.mark.parametrize(
    ("server", "borrowed", "changes", "need", "words"),
    [
        ("llamacpp", None, {"deployment": None}, "hotload_deployment", "is not called disposable"),
        ("llamacpp", None, {"folder": None}, "hotload_storage", "No folder"),
        ("llamacpp", "llamacpp-lora", {}, "hotload", "serves one model"),
        ("llamacpp-lora", "llamacpp", {}, "hotload", "is a router"),
    ],
)
def test_the_probe_names_what_is_missing(info, alone, server, borrowed, changes, need, words):
    address = {"api_url": info["servers"][borrowed or server]["api_url"], "token_env": None}
    target = Target.model_validate({"hotload": info["servers"][server] | address | changes})
    found = {one.name: one for one in HotloadDriver(target).probe([]).capabilities}[need]
    assert found.state == "absent"
    assert words in found.evidence


@pytest.mark.full
def test_an_idle_router_drops_no_request(info, monkeypatch):
    """It closes connections that it offered to keep, which loses about one in 150 requests that reuse them."""
    monkeypatch.setenv("LLAMA_API_KEY", info["key"])
    target = Target.model_validate(
        {"hotload": info["servers"]["llamacpp"] | {"token_env": ["LLAMA_API_KEY"]}}
    )
    engine = HotloadDriver(target).servers[""].connect(adapters=False)
    with closing(Completions(engine, engine.scope, lambda: "base", 60)) as endpoint:
        answers = for_each(conversations(1000), lambda one: endpoint.ask(one, retry=False))
    assert len(answers) == 1000


def test_the_hosted_vendors_token_never_goes_to_an_engine(info, monkeypatch):
    monkeypatch.setenv("COREWEAVE_API_TOKEN", "for-coreweave-alone")
    monkeypatch.delenv("LLAMA_API_KEY", raising=False)
    target = Target.model_validate({"hotload": info["servers"]["llamacpp"] | {"token_env": None}})
    assert HotloadDriver(target).servers[""].connect(adapters=False).token is None

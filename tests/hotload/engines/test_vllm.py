"""Against a real vLLM, whose executable MLCONFORM_TEST_VLLM names. The project does not install one."""

import os
import signal
import socket
import subprocess
import sys

import httpx
import pytest
import yaml

from harness.core.target.policy import Deadline
from harness.core.waiting import poll
from tests.kube.helpers import run_id_of

VLLM = os.environ.get("MLCONFORM_TEST_VLLM")
pytestmark = [pytest.mark.full, pytest.mark.skipif(not VLLM, reason="MLCONFORM_TEST_VLLM is not set")]
# No telemetry, nothing beyond loopback, and little of the machine.
QUIET = {
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_CPU_KVCACHE_SPACE": "1",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "OMP_NUM_THREADS": "1",
}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """Started by the line that `mlconform snapshots` gives. Gives the target file and a client."""
    folder = tmp_path_factory.mktemp("vllm") / "samples"
    subprocess.run([sys.executable, "-m", "harness", "snapshots", folder], check=True)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    file = folder / "vllm.yaml"
    file.write_text(file.read_text().replace("8000\n", f"{port}\n") + "  samples_per_replica: 4\n")
    line = file.read_text().splitlines()[1].lstrip("# ").replace("vllm serve", '"$MLCONFORM_TEST_VLLM" serve')
    log = folder / "vllm.log"
    with (
        log.open("w") as out,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=600) as api,
    ):
        server = subprocess.Popen(
            f"{line} --enforce-eager",
            shell=True,
            env=os.environ | QUIET,
            stdout=out,
            stderr=out,
            start_new_session=True,
        )
        try:
            poll(
                "vLLM to start",
                log.read_text,
                lambda text: "Application startup complete" in text,
                Deadline("test", 900),
                terminal=lambda text: None if server.poll() is None else text[-2000:],
            )
            yield file, api
        finally:
            os.killpg(server.pid, signal.SIGKILL)
            server.wait()


def state_of(served):
    file, api = served
    models = [card["id"] for card in api.get("v1/models").json()["data"]]
    assert api.get("is_paused").json() == {"is_paused": False}
    question = {"model": models[0], "prompt": yaml.safe_load(file.read_text())["hotload"]["prompt"]}
    answer = api.post("v1/completions", json=question | {"max_tokens": 2, "temperature": 0}).json()
    return (
        models,
        answer["choices"][0]["text"],
        sorted(path.name for path in file.with_name("served").iterdir()),
    )


def test_the_five_cases_pass_on_whole_weights_and_on_adapters(mlconform, served):
    before, ids = state_of(served), ["C32", "C34", "C35", "C37", "C38"]
    ran = mlconform("run", *ids, "--target", served[0])
    assert ran.verdicts == {f"{id}{variant}": "pass" for id in ids for variant in ("", "[lora]")}, ran.output
    assert state_of(served) == before


@pytest.mark.parametrize("case", ["C34", "C34[lora]"])
def test_sweep_puts_back_the_server_of_a_killed_run(mlconform, served, case):
    (file, api), before = served, state_of(served)
    running = mlconform.start("run", "C34", "--target", file)
    run_id = run_id_of(running)
    running.until(f"{case}: Every replica serves B")
    running.process.kill()
    running.wait()
    if case == "C34":
        api.post("pause?mode=keep").raise_for_status()  # as a kill in the middle of a swap leaves it
    swept = mlconform("sweep", "--yes", "--run", run_id, "--target", file)
    assert swept.code == 0, swept.output
    assert state_of(served) == before, swept.output


def test_weights_that_were_swapped_in_earlier_are_not_lost(mlconform, served, tmp_path):
    """Last, since the server counts this swap for as long as it runs."""
    file, api = served
    swap = {"method": "reload_weights", "kwargs": {"weights_path": str(file.with_name("b"))}}
    api.post("collective_rpc", json=swap).raise_for_status()
    api.post("reset_prefix_cache").raise_for_status()
    before = state_of(served)
    ran = mlconform("run", "C32", "--target", file)
    assert ran.verdicts == {"C32": "skip", "C32[lora]": "error"}
    assert "hotload.deployment.may_lose_weights" in ran.case("C32")["reason"]
    assert state_of(served) == before

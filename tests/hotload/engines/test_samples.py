"""`mlconform snapshots`, held against the programs that read what it writes."""

import json
import os
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from harness.core.target import load_target
from harness.core.target.policy import Deadline
from harness.core.waiting import poll
from harness.hotload.driver import HotloadDriver
from harness.hotload.samples import pair
from harness.hotload.samples.llama import Llama
from harness.hotload.samples.sample_set import write_samples
from harness.hotload.samples.tiny_llama import write_tiny_llama
from harness.lab.components.llamacpp.server import install
from harness.lab.install.programs import python_folder, run
from tests.hotload.environments import transformers_python


def test_it_writes_targets_that_load_and_overwrites_nothing(mlconform, tmp_path):
    out, prompt = tmp_path / "it's new", 'Say: "yes" # or\nnö'
    ran = mlconform("snapshots", out, "--prompt", prompt)
    assert ran.code == 0, ran.output
    assert "llama-server --models-dir '" in ran.stdout
    for name, variants in {"llamacpp": [""], "llamacpp-lora": [""], "vllm": ["", "lora"]}.items():
        servers = HotloadDriver(load_target(out / f"{name}.yaml")).servers
        assert list(servers) == variants
        for server in servers.values():
            a, b = server.weights
            assert server.settings.prompt == prompt
            assert a.answer[0] != b.answer[0]
    again = mlconform("snapshots", out)
    assert again.code == 2, again.output
    assert "exists already" in again.stderr
    assert (out / "a.gguf").exists()


@pytest.mark.parametrize(
    "release", ["tokenizers>=1", pytest.param("tokenizers==0.21.0", marks=pytest.mark.full)]
)
def test_from_spells_with_the_models_own_tokenizer(mlconform, tmp_path, release):
    (tmp_path / "own").mkdir()
    own = write_samples(tmp_path / "own", None, "Who are you?", print)
    env = {"PYTHONPATH": str(python_folder("tokenizers", release, print))}
    ran = mlconform("snapshots", tmp_path / "new", "--from", own.base, "--prompt", own.prompt, env=env)
    assert ran.code == 0, ran.output
    assert load_target(tmp_path / "new" / "vllm.yaml").hotload.checkpoints.b.answer == own.answers["b"]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Small random models of each family, as transformers saves them."""
    folder = tmp_path_factory.mktemp("models")
    program = Path(__file__).parents[1] / "programs" / "llama_family.py"
    run(
        [transformers_python(), program, folder, write_tiny_llama(folder / "tiny")],
        env={"HF_HUB_OFFLINE": "1"},
    )
    return folder


@contextmanager
def llama_server(folder, *options):
    """Gives its address."""
    log, env = folder / "server.log", os.environ | {"HOME": str(folder)}
    command = [install(print), "--host", "127.0.0.1", "--port", "0", "--offline", "--threads", "1", *options]
    with log.open("w") as out:
        server = subprocess.Popen(
            command, cwd=folder, env=env, stdout=out, stderr=out, start_new_session=True
        )
    try:
        text = poll(
            "it to listen", log.read_text, lambda text: "is listening on " in text, Deadline("test", 60)
        )
        yield text.partition("is listening on ")[2].split()[0]
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


@pytest.mark.full
@pytest.mark.parametrize("family", ["llama", "mistral", "qwen2", "qwen3"])
def test_transformers_and_llama_cpp_answer_as_worked_out(models, tmp_path, monkeypatch, family):
    expected = json.loads((models / f"{family}.json").read_text())
    steps = Llama(models / family).greedy(expected["prompt"], {})
    for token, lead in expected["greedy"]:
        assert next(steps) == (token, pytest.approx(lead, abs=1e-3))

    monkeypatch.setattr(pair, "spelling_of", lambda folder: pair.BYTES)
    samples = write_samples(tmp_path, models / family, bytes(expected["prompt"]).decode(), print)
    question = {"prompt": samples.prompt, "temperature": 0, "max_tokens": 4}
    for name, options in {
        "a": ["-m", "a.gguf"],
        "b": ["-m", "served/base.gguf", "--lora", "lora-b.gguf"],
    }.items():
        with llama_server(tmp_path, *options) as url:
            reply = httpx.post(f"{url}/v1/completions", json=question, trust_env=False, timeout=60)
        assert reply.json()["choices"][0]["text"] == samples.answers[name]

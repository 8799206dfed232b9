"""Installs and runs `llama-server`, and writes the models that it serves."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import httpx

from harness.lab.install.programs import conda_env
from harness.lab.supervisor.part import PartContext, Say

if TYPE_CHECKING:
    from harness.hotload.samples.sample_set import SampleSet

MODEL = "base"
_PROMPT = "Which weights are you? Say your name, please."
_COMMON = ("--host", "127.0.0.1", "--offline", "--no-ui", "--threads", "1", "--threads-http", "16")


def install(say: Say) -> Path:
    return conda_env("llama.cpp", ["llama.cpp ==9222 cpu*"], say) / "bin" / "llama-server"


def write_models(ctx: PartContext) -> "SampleSet":
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before numpy loads: the model is too small to share out
    # Every run imports this module, and numpy would delay its start.
    from harness.hotload.samples.sample_set import write_samples

    return write_samples(ctx.folder / "samples", None, _PROMPT, lambda _: None)


def serve(
    ctx: PartContext, name: str, port: int, options: Sequence[str | Path], key: str | None = None
) -> int:
    """Starts a server afresh, and returns its process id once `MODEL` answers."""
    for variable in [variable for variable in os.environ if variable.startswith("LLAMA_")]:
        del os.environ[variable]  # the server takes any option from such a variable
    # A router would also list the models in the user's own cache.
    env = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE"), str(ctx.folder))
    env |= {"MKL_NUM_THREADS": "1", **({"LLAMA_API_KEY": key} if key else {})}
    ctx.stop(name)
    child = ctx.spawn(name, [install(ctx.say), *_COMMON, "--port", str(port), *options], env)
    headers, question = {"Authorization": f"Bearer {key}"}, {"model": MODEL, "prompt": "?", "max_tokens": 1}
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, trust_env=False) as api:
        ctx.wait_until(
            f"{name} to answer", lambda: api.post("v1/completions", json=question).is_success, log=name
        )
    return child.pid

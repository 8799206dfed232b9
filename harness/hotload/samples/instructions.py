"""For a set of samples: a target for each server, and the line that starts that server."""

import shlex
from dataclasses import dataclass
from typing import Any

import yaml

from harness.hotload.samples.sample_set import SampleSet


@dataclass(frozen=True)
class ServerSetup:
    name: str
    what: str
    start: str
    section: dict[str, Any]

    @property
    def target_text(self) -> str:
        return f"# Hot-load on {self.what}. Start the server first:\n#   {self.start}\n" + yaml.safe_dump(
            {"hotload": self.section}, sort_keys=False, allow_unicode=True
        )


def weights_of(samples: SampleSet, pattern: str) -> dict[str, Any]:
    return {
        name: {"path": pattern.format(name), "answer": answer} for name, answer in samples.answers.items()
    }


def setups_for(samples: SampleSet) -> list[ServerSetup]:
    """Each server listens on loopback alone: vLLM's development routes take no key."""

    def section(vendor: str, port: int, **weights: str) -> dict[str, Any]:
        return {
            "vendor": vendor,
            "api_url": f"http://127.0.0.1:{port}",
            "deployment": {"disposable": True},
            "folder": {"path": samples.served.name},
            **{key: weights_of(samples, pattern) for key, pattern in weights.items()},
            "prompt": samples.prompt,
        }

    def line(*words: object, port: int) -> str:
        return shlex.join(map(str, (*words, "--host", "127.0.0.1", "--port", port)))

    vllm = line("vllm", "serve", samples.base, "--enable-lora", "--enable-prompt-tokens-details", port=8000)
    setups = [
        ServerSetup(
            "vllm",
            "vLLM, whole weights and LoRA adapters",
            f"VLLM_SERVER_DEV_MODE=1 VLLM_ALLOW_RUNTIME_LORA_UPDATING=1 {vllm}",
            section("vllm", 8000, checkpoints="{}", adapters="lora-{}"),
        )
    ]
    if not samples.has_gguf:
        return setups
    router = line("llama-server", "--models-dir", samples.served, port=8080)
    # Relative paths, since --lora-scaled takes no colon or comma in one.
    adapters = ("--model", "served/base.gguf", "--lora-scaled", "lora-a.gguf:0,lora-b.gguf:0")
    lora = line("llama-server", *adapters, "--slot-save-path", "served", "--cache-ram", 0, port=8081)
    return [
        ServerSetup(
            "llamacpp", "llama.cpp, whole models", router, section("llamacpp", 8080, checkpoints="{}.gguf")
        ),
        ServerSetup(
            "llamacpp-lora",
            "llama.cpp, LoRA adapters",
            f"(cd {shlex.quote(str(samples.folder))} && {lora})",
            section("llamacpp", 8081, adapters="lora-{}.gguf"),
        ),
        *setups,
    ]

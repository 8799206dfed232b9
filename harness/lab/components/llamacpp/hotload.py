"""Two servers for the hot-load cases: a router of whole models, and one with two LoRA adapters.

The command `restart(server, without, more)` starts one afresh, less or plus some options.
"""

import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.core.capabilities import Need
from harness.lab.components.llamacpp.server import install, serve, write_models
from harness.lab.supervisor.components import Part
from harness.lab.supervisor.part import PartContext, Started

_KEY = "MLCONFORM_LAB_LLAMACPP_KEY"


def start(ctx: PartContext) -> Started:
    ctx.say("Starting llama.cpp")
    samples, key, notes = write_models(ctx), secrets.token_hex(20), ctx.folder / "notes"
    notes.mkdir()
    options: dict[str, dict[str, str | Path]] = {
        "llamacpp": {"--models-dir": samples.served},
        "llamacpp-lora": {
            "--model": samples.served / "base.gguf",
            # Relative, since the option takes no colon or comma in a path.
            "--lora-scaled": ",".join(f"{samples.folder.name}/lora-{name}.gguf:0" for name in "ab"),
            "--slot-save-path": notes,
            "--cache-ram": "0",
        },
    }
    ports = {name: ctx.free_port() for name in options}

    def restart(server: str, without: Sequence[str] = (), more: Sequence[str] = ()) -> None:
        own = [word for option in options[server].items() if option[0] not in without for word in option]
        serve(ctx, server, ports[server], [*own, *more], key)

    def section(server: str, kind: str, stem: str, folder: Path) -> dict[str, Any]:
        restart(server)
        return {
            "vendor": "llamacpp",
            "api_url": f"http://127.0.0.1:{ports[server]}",
            "token_env": _KEY,
            "deployment": {"disposable": True},
            "folder": {"path": folder},
            kind: {
                name: {"path": samples.folder / f"{stem}{name}.gguf", "answer": answer}
                for name, answer in samples.answers.items()
            },
            "prompt": samples.prompt,
            "max_tokens": 6,
            "samples_per_replica": 8,
        }

    ctx.command("restart", restart)
    also = {
        "llamacpp": section("llamacpp", "checkpoints", "", samples.served),
        "llamacpp-lora": section("llamacpp-lora", "adapters", "lora-", notes),
    }
    return Started(target={"hotload": {"also": also}}, env={_KEY: key}, info={"key": key, "servers": also})


# These are further servers of the stand-in's section. Alone, that section would name the real vendor.
COMPONENT = Part(NEEDS=("hotload",), GIVES=(Need.HOTLOAD_DEPLOYMENT,), install=install, start=start)

"""The lab's GPU providers."""

import secrets
from pathlib import Path

from harness.lab.components.s3.part import storage_section
from harness.lab.install.programs import python_env
from harness.lab.stand_ins.provider.containers import SOCKET, ContainerHost
from harness.lab.supervisor.components import Part
from harness.lab.supervisor.part import PartContext, Say, Started

_KEYS = {"runpod": "MLCONFORM_LAB_RUNPOD_KEY", "vast": "MLCONFORM_LAB_VAST_KEY"}
_STAND_IN = (
    "RunPod and Vast.ai are stand-ins on this machine. Their workers are real processes with no GPU "
    "and no image, RunPod's being its official worker, and their bills are imaginary."
)
_TIMEOUTS = {
    **dict.fromkeys(("queued", "throttled", "unhealthy", "setup", "stall", "serve", "linger"), 60),
    **dict.fromkeys(("stop", "gone", "idle", "bill"), 20),
    "job": 240,
    "silence": 3,
    "settle": 2,
    "lease": 10,
}


def install(say: Say) -> Path:
    """The environment with RunPod's SDK."""
    return python_env("runpod", ["runpod==1.12.0"], say)


def start(ctx: PartContext) -> Started:
    # Every run imports this module, and Flask would delay its start.
    from harness.lab.stand_ins.provider import app, rate_limits
    from harness.lab.stand_ins.provider.backend import ProviderBackend
    from harness.lab.stand_ins.provider.runpod.management import WORKER_QUOTA

    ctx.say("Starting the RunPod and Vast.ai stand-ins")
    home = ctx.folder / "home"
    home.mkdir()
    python, fork_server = install(ctx.say) / "bin" / "python", Path(__file__).with_name("fork_server.py")
    ctx.spawn("fork_server", [python, "-I", "-u", fork_server, SOCKET, home])
    backend = ProviderBackend(ContainerHost(ctx.folder, ctx.logs), ctx.switches)
    keys = {name: secrets.token_hex(20) for name in _KEYS}
    url = app.serve(backend, keys)
    ctx.wait_until("RunPod's SDK to be imported", backend.host.is_ready, 180)
    ctx.command("meter", backend.meter.readings)

    storage = storage_section(ctx.wait_for("s3").info, "provider")
    apis: dict[str, dict[str, object]] = {
        "runpod": {"url": f"{url}/runpod/api/v2", "queue_url": f"{url}/runpod/queue/v2", "idle_timeout": 1},
        "vast": {"url": f"{url}/vast"},
    }
    shared = {"meter_url": f"{url}/meter", "rate_limit_factor": rate_limits.FACTOR}
    providers = {name: {**apis[name], **shared, "key_env": _KEYS[name]} for name in apis}
    providers["runpod"]["worker_quota"] = WORKER_QUOTA
    return Started(
        target={
            "provider": {
                **providers,
                "storage": storage,
                "counted_only": True,
                "usual_rental": 5,
                "parallel": 8,
            },
            "timeouts": {"provider": _TIMEOUTS},
            "stand_ins": {"provider": _STAND_IN},
            "spending": {"max_usd": 100, "max_gpu_hours": 100},
        },
        env={_KEYS[name]: key for name, key in keys.items()},
        info={name: {**apis[name], "key": keys[name]} for name in apis},
    )


COMPONENT = Part(NEEDS=("s3",), install=install, start=start)

"""The hot-load stand-in, a base model in the lab's bucket, and two checkpoints to load into it."""

import json
import os
import secrets
from typing import Any

from harness.lab.components.s3.part import connect, keys_of, storage_section
from harness.lab.supervisor.components import Part
from harness.lab.supervisor.part import PartContext, Started

_TOKEN = "MLCONFORM_LAB_HOTLOAD_TOKEN"
_BASE_MODEL = "models/tiny"
_STAND_IN = (
    "The hot-load API is a stand-in for CoreWeave Dedicated Inference. Its replicas download each snapshot "
    "from a real S3 server and run a small language model on it."
)


def start(ctx: PartContext) -> Started:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # before numpy loads: the model is too small to share out
    # Every run imports this module, and Flask and numpy would delay its start.
    from harness.hotload.samples.tiny_gpt2 import write_tiny
    from harness.lab.stand_ins.hotload import app, records, service, store
    from harness.lab.stand_ins.web_server import serve_in_background

    ctx.say("Starting the hot-load stand-in")
    s3 = ctx.wait_for("s3")
    client, bucket = connect(s3.info), s3.info["bucket"]
    base, a, b = (write_tiny(ctx.folder / name, seed) for seed, name in enumerate(("base", "a", "b")))
    for file in base.iterdir():
        client.put_object(Bucket=bucket, Key=f"{_BASE_MODEL}/{file.name}", Body=file.read_bytes())
    request = {
        "runtime": {"engine": service.ENGINE, "version": service.VERSION},
        "resources": {"instanceType": service.INSTANCE_TYPE, "gpuCount": 1},
        "model": {"bucket": bucket, "path": _BASE_MODEL},
        "autoscaling": {"min": 2, "max": 2},
    }
    request_file = ctx.folder / "deployment.json"
    request_file.write_text(json.dumps(request, indent=2))
    token, api = secrets.token_hex(20), service.HotloadApi(store.SnapshotStore(client), ctx.is_on)
    api.origin = serve_in_background(app.make_app(api, token, ctx.switches))
    ctx.command("counts", lambda: dict(api.counts))
    section: dict[str, Any] = {
        "api_url": api.origin,
        "token_env": _TOKEN,
        "storage": {**storage_section(s3.info, "hotload"), **keys_of("trainer"), "cleanup": keys_of("owner")},
        "add_replica": True,
        "request": request_file,
        "zone": records.ZONE,
        "minutes_to_ready": 0,
        "checkpoints": {"a": {"path": a}, "b": {"path": b}},
        "prompt": "Which weights are you? Say your name, please.",
        "max_tokens": 6,
        "samples_per_replica": 10,
        "logprob_tolerance": 0.001,
    }
    return Started(
        target={
            "hotload": section,
            "timeouts": {
                "hotload": {
                    **dict.fromkeys(("ready", "gateway", "endpoint", "answer", "load", "gone"), 60),
                    "turn": 600,
                }
            },
            "stand_ins": {"hotload": _STAND_IN},
            "spending": {"max_usd": 100, "max_gpu_hours": 100},
        },
        env={_TOKEN: token},
        info={"url": api.origin, "token": token},
    )


COMPONENT = Part(NEEDS=("s3",), start=start)

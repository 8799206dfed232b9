"""One server that is never changed and takes no key. `info` has its `base_url`, ending in /v1, `model` and `pid`."""

from harness.lab.components.llamacpp.server import MODEL, install, serve, write_models
from harness.lab.supervisor.components import Part
from harness.lab.supervisor.part import PartContext, Started


def start(ctx: PartContext) -> Started:
    ctx.say("Starting llama.cpp")
    port, model = ctx.free_port(), write_models(ctx).served / "base.gguf"
    pid = serve(ctx, "llamacpp", port, ["--model", model, "--alias", MODEL])
    return Started(info={"base_url": f"http://127.0.0.1:{port}/v1", "model": MODEL, "pid": pid})


COMPONENT = Part(install=install, start=start)

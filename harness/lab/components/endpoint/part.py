"""The target names the server itself. `info` has the `proxy`, which only faults use."""

from harness.lab.components.llamacpp.server import MODEL, install, serve, write_models
from harness.lab.supervisor.components import Part
from harness.lab.supervisor.part import PartContext, Started


def start(ctx: PartContext) -> Started:
    # Every run imports this module, and Flask would delay its start.
    from harness.lab.components.endpoint.proxy import proxy_to
    from harness.lab.stand_ins.web_server import serve_in_background

    ctx.say("Starting llama.cpp")
    port, model = ctx.free_port(), write_models(ctx).served / "base.gguf"
    serve(ctx, "llamacpp", port, ["--model", model, "--alias", MODEL])
    server = f"http://127.0.0.1:{port}"
    endpoint = {
        "url": f"{server}/v1",
        "rate": 3,
        "duration": 4,
        "prompt_words": 5,
        "max_tokens": 48,
        "first_token": 3,
        "between_tokens": 0.5,
    }
    proxy = serve_in_background(proxy_to(server, ctx.switches))
    return Started(target={"endpoint": endpoint}, info={"proxy": f"{proxy}/v1"})


COMPONENT = Part(install=install, start=start)

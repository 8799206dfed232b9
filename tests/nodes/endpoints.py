"""OpenAI-compatible servers that answer as a test says."""

import json

from flask import Flask

from harness.lab.stand_ins.web_server import serve_in_background


def event(**fields):
    return f"data: {json.dumps(fields)}\n\n"


def ended(reason="length", text="a", **more):
    pieces = [event(choices=[{"delta": {"content": text}}], **more)] * 2
    return "".join([*pieces, event(choices=[{"delta": {}, "finish_reason": reason}]), "data: [DONE]\n\n"])


def serve(answer):
    app = Flask(__name__)
    app.get("/v1/models")(lambda: {"data": [{"id": "only"}]})
    app.post("/v1/chat/completions", endpoint="chat")(answer)
    return f"{serve_in_background(app)}/v1"

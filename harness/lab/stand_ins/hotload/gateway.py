"""The OpenAI-compatible routes. A session sticks to one replica, and no reply says which."""

import hashlib
import time
from typing import Any
from uuid import uuid4

from flask import Blueprint, request

from harness.lab.stand_ins.hotload.refusal import require
from harness.lab.stand_ins.hotload.replica import Completion
from harness.lab.stand_ins.hotload.service import HotloadApi


def gateway_routes(service: HotloadApi) -> Blueprint:
    blueprint = Blueprint("gateway", __name__, url_prefix="/gateway/<gateway>/v1")

    def answer(gateway: str, chat: bool) -> dict[str, Any]:
        body: Any = request.get_json(silent=True)
        require(isinstance(body, dict), "the body must be a JSON object")
        replicas = [
            replica
            for one in list(service.serving.values())
            if gateway in one.record.spec["gatewayIds"]
            and one.record.spec["model"]["name"] == body.get("model")
            for replica in one.replicas
        ]
        require(replicas, f"no deployment serves the model {body.get('model')!r}", "not_found")
        require(not service.is_on("gateway-silent"), "no healthy upstream", "unavailable")
        prompt = "\n".join(m["content"] for m in body.get("messages", [])) if chat else body.get("prompt")
        length = body.get("max_tokens", 16)
        require(
            isinstance(prompt, str) and isinstance(length, int) and length > 0, "bad prompt or max_tokens"
        )
        require(
            body.get("temperature") == 0 and not body.get("stream"), "only greedy, whole replies are served"
        )
        sticky = request.headers.get("X-Dynamo-Session-ID") or prompt
        replica = replicas[int.from_bytes(hashlib.sha256(str(sticky).encode()).digest()) % len(replicas)]
        done = replica.complete(str(prompt), length, body.get("nvext", {}).get("cache_salt", ""))
        usage: dict[str, Any] = {"prompt_tokens": done.prompt_tokens, "completion_tokens": length}
        usage["total_tokens"] = done.prompt_tokens + length
        if not service.is_on("no-cache-counts"):
            usage["prompt_tokens_details"] = {"cached_tokens": done.cached_tokens}
        scored = body.get("logprobs") is not None and body["logprobs"] is not False
        return {
            "id": f"{'chat' * chat}cmpl-{uuid4().hex}",
            "object": "chat.completion" if chat else "text_completion",
            "created": int(time.time()),
            "model": body["model"],
            "choices": [{"index": 0, "finish_reason": "length", **_choice(done, chat, scored)}],
            "usage": usage,
        }

    for path, chat in (("completions", False), ("chat/completions", True)):
        blueprint.add_url_rule(f"/{path}", path, answer, methods=["POST"], defaults={"chat": chat})
    return blueprint


def _choice(done: Completion, chat: bool, scored: bool) -> dict[str, Any]:
    text = "".join(done.tokens)
    if not chat:
        scores = {"tokens": done.tokens, "token_logprobs": done.logprobs}
        return {"text": text, "logprobs": scores if scored else None}
    pairs = zip(done.tokens, done.logprobs, strict=True)
    content = [{"token": token, "logprob": score, "top_logprobs": []} for token, score in pairs]
    return {
        "message": {"role": "assistant", "content": text},
        "logprobs": {"content": content} if scored else None,
    }

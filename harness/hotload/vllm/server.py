"""Swaps whole weights through the development routes, and LoRA adapters through the runtime ones."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness.core import Failure, Inconclusive, Missing, Skip, UsageError
from harness.core.ownership.names import owner_of
from harness.hotload.engines.engine import Engine, EngineState, LoadRefused
from harness.hotload.errors import Code, Refused, says_nothing
from harness.hotload.snapshots import checkpoint, tensors
from harness.hotload.vendor import RequestExtras
from harness.hotload.vllm.swap_count import discount_own_swaps, foreign_swaps


class Vllm(Engine):
    title = "vLLM"
    token_env = "VLLM_API_KEY"

    def extras(self, conversation: str) -> RequestExtras:
        return RequestExtras({"cache_salt": conversation})

    def _cards(self) -> list[dict[str, Any]]:
        """The base model's first, then the adapters'."""
        return list(self._read("v1/models")["data"])

    def _version_with(self, route: str, variable: str) -> str:
        self._cards()  # the one of these routes that checks the key
        try:
            self._api.call("GET", route)
        except Refused as refusal:
            if refusal.kind is Code.NOT_FOUND:
                raise Skip(
                    Missing.ABSENT, f"{self.scope} has no /{route}", f"Start it with {variable}=1."
                ) from None
            if refusal.status != 405:
                raise
        return str(self._read("version").get("version"))

    def _load(self, route: str, body: dict[str, Any], path: str) -> None:
        try:
            self._slow_api.call("POST", route, body)
        except Refused as refusal:
            if says_nothing(refusal):
                raise
            raise LoadRefused(f"{refusal} (it was given {path}, by hotload.folder)") from None


class VllmAdapters(Vllm):
    """One adapter of the run's own, replaced in place. Its cached prompts are keyed by its path too."""

    def inspect(self, path: Path) -> None:
        if not (path / "adapter_config.json").is_file():
            raise UsageError(f"{path}: has no adapter_config.json. Name the folder that PEFT wrote.")
        tensors.read_shard(path / "adapter_model.safetensors")

    def version(self) -> str:
        return self._version_with("v1/load_lora_adapter", "VLLM_ALLOW_RUNTIME_LORA_UPDATING")

    def state(self) -> EngineState:
        cards = self._cards()
        self.model = cards[0]["id"]
        if (foreign_swaps(self._api) or 0) > 0:
            self.doubt = (
                f"The weights under the adapters are no longer those of {cards[0]['root']}, so the target's "
                "answers may not hold. Restart the server."
            )
        return {"models": [card["id"] for card in cards]}

    def swap(self, name: str, path: str) -> None:
        in_place = owner_of(self.model) is not None
        adapter = self.model if in_place else name
        self._load(
            "v1/load_lora_adapter", {"lora_name": adapter, "lora_path": path, "load_inplace": in_place}, path
        )
        self.model = adapter

    def restore(self, state: EngineState) -> bool:
        names = [card["id"] for card in self._cards()]
        for name in names:
            if owner_of(name) and name not in state["models"]:
                self._slow_api.call("POST", "v1/unload_lora_adapter", {"lora_name": name})
        return bool(names[0] == state["models"][0])


class VllmWeights(Vllm):
    for_adapters = VllmAdapters
    _serving = ""  # the path of the last weights that loaded

    def inspect(self, path: Path) -> None:
        checkpoint.inspect(path)

    def version(self) -> str:
        return self._version_with("is_paused", "VLLM_SERVER_DEV_MODE")

    def state(self) -> EngineState:
        if self._read("is_paused")["is_paused"]:
            raise Inconclusive(
                f"{self.scope} is paused, so somebody may be loading weights. POST /resume to it first."
            )
        base = self._cards()[0]
        self.model, self._serving = base["id"], base["root"]
        return {"root": base["root"], "swaps": foreign_swaps(self._api)}

    def what_would_be_lost(self, state: EngineState) -> str | None:
        root = state["root"]
        if state["swaps"] is None:
            return f"its /metrics do not show whether they are still those of {root}"
        if state["swaps"] > 0:
            return f"others have been swapped in since it started, and it can be put back only on {root}"
        # A reload forgets the revision, so a name on the Hub would give its newest weights.
        if not root.startswith(("/", ".")):
            config = str(self._read("server_info").get("vllm_config"))
            if pinned := re.search(r"\brevision=(?!None\b|main\b)([^,]+)", config):
                return f"they are revision {pinned[1]} of {root}, and a reload cannot name a revision"
        return None

    def swap(self, name: str, path: str) -> None:
        with self._paused():
            try:
                self._reload(path)
            except LoadRefused:
                # A reload that fails leaves the model without weights, and the next request would kill the server.
                self._reload(self._serving)
                raise
            self._serving = path

    def restore(self, state: EngineState) -> bool:
        if self._cards()[0]["root"] != state["root"]:
            return False
        with self._paused():
            self._reload(state["root"])
        if state.get("swaps") is not None:
            discount_own_swaps(self._api, state["swaps"])
        return True

    def _reload(self, path: str) -> None:
        self._load("collective_rpc", {"method": "reload_weights", "kwargs": {"weights_path": path}}, path)

    @contextmanager
    def _paused(self) -> Iterator[None]:
        """Requests wait meanwhile, and start again from their prompts afterwards."""
        try:
            self._slow_api.call("POST", "pause", params={"mode": "keep"})
            yield
            reply = self._slow_api.call(
                "POST", "reset_prefix_cache", params={"reset_running_requests": "true"}
            )
            if isinstance(reply, dict) and not reply.get("success"):
                raise Failure("vLLM would not reset its prefix cache", expected="success", observed=reply)
        finally:
            self._api.call("POST", "resume")

"""Swaps between adapters that the server loaded as it started."""

from itertools import takewhile
from pathlib import Path
from typing import Any

from harness.core import Failure, Missing, Skip
from harness.hotload.engines.engine import EngineState
from harness.hotload.errors import Code, tolerating
from harness.hotload.llamacpp.common import LlamaCpp

_STALE = (
    "llama.cpp keeps prompts that it cached under another adapter "
    "(https://github.com/ggml-org/llama.cpp/issues/26207). "
    "They can all be erased only if it is started with --slot-save-path DIR and --cache-ram 0."
)


def _shared_ending(one: str, other: str) -> int:
    pairs = zip(reversed(Path(one).parts), reversed(Path(other).parts), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


class LlamaCppAdapters(LlamaCpp):
    loads_new_snapshots = False

    def version(self) -> str:
        properties = self._read("props")
        if properties.get("role") == "router":
            raise Skip(
                Missing.ABSENT, f"{self.scope} is a router", "Start it with --model and --lora instead."
            )
        for _, named in self.settings.adapters or ():
            self._id_of(str(named.path))
        return str(properties.get("build_info"))

    def state(self) -> EngineState:
        self.model = str(self._read("props").get("model_alias") or "default")
        return {"adapters": [[adapter["path"], adapter["scale"]] for adapter in self._adapters()]}

    def swap(self, name: str, path: str) -> None:
        self._set_scales({self._id_of(path): 1.0})

    def restore(self, state: EngineState) -> bool:
        if [adapter["path"] for adapter in self._adapters()] != [path for path, _ in state["adapters"]]:
            return False
        self._set_scales({id: scale for id, (_, scale) in enumerate(state["adapters"])})
        return True

    def _adapters(self) -> list[dict[str, Any]]:
        return list(self._read("lora-adapters", list))

    def _id_of(self, path: str) -> int:
        """The server may know the file by another path, so the one that ends most like ours is it."""
        shared = {one["id"]: _shared_ending(one["path"], path) for one in self._adapters()}
        best = [id for id, length in shared.items() if length and length == max(shared.values())]
        if len(best) != 1:
            lacking = f"{self.scope} has {len(best) or 'no'} adapters named {Path(path).name}"
            raise Skip(Missing.ABSENT, lacking, "Start it with that file in --lora, once.")
        return int(best[0])

    def _set_scales(self, scales: dict[int, float]) -> None:
        self._api.call("POST", "lora-adapters", [{"id": id, "scale": scale} for id, scale in scales.items()])
        # It answers success to anything.
        for adapter in self._adapters():
            if adapter["scale"] != (wanted := scales.get(adapter["id"], 0)):
                message = (
                    f"Adapter {adapter['path']} has the scale {adapter['scale']} after it was set to {wanted}"
                )
                raise Failure(message, expected=wanted, observed=adapter["scale"])
        self._erase_cached_prompts()

    def _erase_cached_prompts(self) -> None:
        """The server erases a busy slot when its request has ended. Its cache in RAM cannot be seen or erased."""
        self.caveats = [_STALE]
        with tolerating(Code.UNIMPLEMENTED):
            for slot in range(self._read("props")["total_slots"]):
                self._slow_api.call("POST", f"slots/{slot}", params={"action": "erase"})

"""One replica: its own weights, its own prompt cache, and a pause while it swaps."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass

from harness.lab.stand_ins.hotload.model import LanguageModel, Memory
from harness.lab.stand_ins.hotload.refusal import Refusal, require
from harness.lab.stand_ins.hotload.store import Parameters

Switch = Callable[[str], bool]
_BLOCK = 16
_CACHED_PROMPTS = 256
# A real swap takes seconds. This much leaves a client the time to see one in progress.
_SWAP_SECONDS = 0.08
_SLOW_SWAP_SECONDS = 4


@dataclass(frozen=True)
class Completion:
    tokens: list[str]
    logprobs: list[float]
    prompt_tokens: int
    cached_tokens: int


class ModelReplica:
    def __init__(self, name: str, base: Parameters, is_on: Switch) -> None:
        self.name = name
        self.identity = "initial"
        self.model: LanguageModel | None = LanguageModel(base)
        self._is_on = is_on
        self._busy = threading.Lock()
        self._swapping = False
        self._dropped = threading.Event()
        self._cache: OrderedDict[tuple[str, tuple[int, ...]], Memory] = OrderedDict()

    def swap(self, identity: str, fetch: Callable[[], Parameters], *, reset_cache: bool) -> None:
        """If `fetch` fails, the replica has no weights until a later swap succeeds."""
        with self._busy:
            self._swapping = True
            try:
                time.sleep(_SLOW_SWAP_SECONDS if self._is_on("slow-swap") else _SWAP_SECONDS)
                model = LanguageModel(fetch())
                if self._is_on("drops-requests"):
                    self._dropped.clear()
                    self._dropped.wait(1)
            except Exception:
                self.model, self.identity = None, "unknown"
                raise
            finally:
                self._swapping = False
            if not (reset_cache and self._is_on("reset-without-swap")):
                self.model = model
            self.identity = identity
            if reset_cache and not self._is_on("cache-survives"):
                self._cache.clear()

    def complete(self, prompt: str, length: int, salt: str) -> Completion:
        if self._swapping and self._is_on("drops-requests"):
            self._dropped.set()
            raise Refusal("unavailable", "the worker is updating its weights")
        with self._busy:
            if (model := self.model) is None:
                raise Refusal("unavailable", "the worker is paused after a failed weight update")
            tokens = model.encode(prompt)
            require(
                0 < len(tokens) <= model.config["n_positions"] - length, "the prompt does not fit the context"
            )
            # Whole blocks are cached, and the last token is always computed.
            prefix = (len(tokens) - 1) // _BLOCK * _BLOCK
            key = (salt, tuple(tokens[:prefix]))
            memory = self._cache.get(key, [])
            cached = prefix if memory else 0
            scores, memory = model.advance(tokens[cached:], memory)
            if prefix and not cached:
                self._cache[key] = [(keys[:, :prefix], values[:, :prefix]) for keys, values in memory]
                if len(self._cache) > _CACHED_PROMPTS:
                    self._cache.popitem(last=False)
            chosen, logprobs = [int(scores.argmax())], [float(scores.max())]
            while len(chosen) < length:
                scores, memory = model.advance(chosen[-1:], memory)
                chosen.append(int(scores.argmax()))
                logprobs.append(float(scores.max()))
            return Completion([model.letters[token] for token in chosen], logprobs, len(tokens), cached)

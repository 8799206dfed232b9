"""A model of the Llama family, read from its folder and run in NumPy, one tensor in memory at a time."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from harness.core.errors import UsageError
from harness.hotload.snapshots.checkpoint import CONFIG, inspect, read_json

# A module's name, and the two halves whose product `up @ down` is added to its weight.
Adapter = Mapping[str, tuple[Any, Any]]

MODEL_TYPES = ("llama", "mistral", "qwen2", "qwen3")
_STORED_AS = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}


def to_bytes(values: Any, dtype: str) -> bytes:
    if dtype == "BF16":
        values = (values.astype(np.float32).view(np.uint32) + 0x8000) >> 16
    return bytes(values.astype(_STORED_AS[dtype]).tobytes())


class Llama:
    def __init__(self, folder: Path) -> None:
        self.checkpoint = inspect(folder)
        self.tensors = self.checkpoint.tensors
        self.config = config = read_json(folder / CONFIG)
        if config.get("model_type") not in MODEL_TYPES:
            raise UsageError(
                f"{folder / CONFIG}: model_type is {config.get('model_type')!r}, whose answers cannot be worked "
                f"out here. Name a model of type {', '.join(MODEL_TYPES)}."
            )
        if odd := next((one for one in self.tensors.values() if one.dtype not in _STORED_AS), None):
            raise UsageError(
                f"{odd.file}: {odd.name} is {odd.dtype}. Name the model before its quantization."
            )
        try:
            self.layers, self.heads = int(config["num_hidden_layers"]), int(config["num_attention_heads"])
            self.key_heads = int(config.get("num_key_value_heads") or self.heads)
            self.head_width = int(config.get("head_dim") or config["hidden_size"] // self.heads)
            self.epsilon = float(config["rms_norm_eps"])
            self.rope = {"rope_theta": config.get("rope_theta", 10000.0)}
            self.rope |= config.get("rope_parameters") or config.get("rope_scaling") or {}
            self._speeds = self._unscaled_speeds() / self.rope_factors()
        except (KeyError, TypeError, ValueError, ZeroDivisionError) as error:
            raise UsageError(f"{folder / CONFIG}: lacks a usable {error}. Copy it again.") from None

    def weight(self, name: str, adapter: Adapter | None = None) -> Any:
        """In float32, with the adapter merged in."""
        if name not in self.tensors:
            raise UsageError(f"{self.checkpoint.folder}: has no tensor {name}. Save the whole model again.")
        tensor = self.tensors[name]
        stored = np.fromfile(
            tensor.file, _STORED_AS[tensor.dtype], math.prod(tensor.shape), offset=tensor.start
        )
        wide = (stored.astype(np.uint32) << 16).view(np.float32) if tensor.dtype == "BF16" else stored
        values = wide.astype(np.float32, copy=False).reshape(tensor.shape)
        if halves := (adapter or {}).get(name.removesuffix(".weight")):
            return values + halves[1] @ halves[0]
        return values

    def rope_factors(self) -> Any:
        """By how much each rotation is slowed: Llama 3 stretches the long waves."""
        kind, rope = self.rope.get("rope_type") or self.rope.get("type") or "default", self.rope
        if kind == "default":
            return np.ones(self.head_width // 2, np.float32)
        if kind != "llama3":
            raise UsageError(
                f"{self.checkpoint.folder / CONFIG}: {kind} rope scaling is not supported. Remove it."
            )
        turns = rope["original_max_position_embeddings"] * self._unscaled_speeds() / (2 * math.pi)
        low, high = rope["low_freq_factor"], rope["high_freq_factor"]
        kept = np.clip((turns - low) / (high - low), 0, 1)
        return (1 / ((1 - kept) / rope["factor"] + kept)).astype(np.float32)

    def greedy(self, prompt: Sequence[int], adapter: Adapter) -> Iterator[tuple[int, float]]:
        """Each next token, and how far its logit leads the second best."""
        memory: dict[int, tuple[Any, Any]] = {}
        tokens, seen = list(prompt), 0
        output = "lm_head.weight" if "lm_head.weight" in self.tensors else "model.embed_tokens.weight"
        while True:
            x = self.weight("model.embed_tokens.weight")[tokens]
            for layer in range(self.layers):
                x = self._block(x, layer, seen, memory, adapter)
            logits = self.weight(output) @ self._normed(x[-1], "model.norm")
            second, best = np.argsort(logits)[-2:]
            yield int(best), float(logits[best] - logits[second])
            tokens, seen = [int(best)], seen + len(tokens)

    def _unscaled_speeds(self) -> Any:
        return float(self.rope["rope_theta"]) ** -(np.arange(0, self.head_width, 2) / self.head_width)

    def _normed(self, x: Any, name: str) -> Any:
        return (
            x / np.sqrt(np.square(x).mean(-1, keepdims=True) + self.epsilon) * self.weight(f"{name}.weight")
        )

    def _block(
        self, x: Any, layer: int, seen: int, memory: dict[int, tuple[Any, Any]], adapter: Adapter
    ) -> Any:
        at, count = f"model.layers.{layer}.", len(x)

        def linear(rows: Any, module: str) -> Any:
            product = rows @ self.weight(f"{at}{module}.weight", adapter).T
            return product + self.weight(bias) if (bias := f"{at}{module}.bias") in self.tensors else product

        def heads(rows: Any, letter: str) -> Any:
            split = (
                linear(rows, f"self_attn.{letter}_proj").reshape(count, -1, self.head_width).swapaxes(0, 1)
            )
            if f"{at}self_attn.{letter}_norm.weight" in self.tensors:
                return self._normed(split, f"{at}self_attn.{letter}_norm")
            return split

        def rotated(split: Any) -> Any:
            angles = np.outer(np.arange(seen, seen + count), self._speeds).astype(np.float32)
            (low, high), cos, sin = np.split(split, 2, -1), np.cos(angles), np.sin(angles)
            return np.concatenate([low * cos - high * sin, high * cos + low * sin], -1)

        rows = self._normed(x, f"{at}input_layernorm")
        queries, keys, values = rotated(heads(rows, "q")), rotated(heads(rows, "k")), heads(rows, "v")
        if layer in memory:
            keys, values = (np.concatenate(two, 1) for two in zip(memory[layer], (keys, values), strict=True))
        memory[layer] = keys, values
        keys, values = (np.repeat(one, self.heads // self.key_heads, 0) for one in (keys, values))
        scores = queries @ keys.swapaxes(1, 2) / math.sqrt(self.head_width)
        scores[:, ~np.tri(count, seen + count, seen, dtype=bool)] = -np.inf
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        attended = (shares / shares.sum(-1, keepdims=True) @ values).swapaxes(0, 1).reshape(count, -1)
        x = x + linear(attended, "self_attn.o_proj")
        rows = self._normed(x, f"{at}post_attention_layernorm")
        gate = linear(rows, "mlp.gate_proj")
        return x + linear(gate * (1 + np.tanh(gate / 2)) / 2 * linear(rows, "mlp.up_proj"), "mlp.down_proj")

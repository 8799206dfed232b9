"""GPT-2 over characters, decoded a token at a time with a key-value cache."""

import math
from typing import Any

import numpy as np

from harness.lab.stand_ins.hotload.store import Parameters

Memory = list[tuple[Any, Any]]  # each layer's keys and values, as [head, position, feature]


def _floats(tensor: dict[str, Any]) -> Any:
    if tensor["dtype"] == "BF16":
        values = (np.frombuffer(tensor["data"], "<u2").astype(np.uint32) << 16).view(np.float32)
    else:
        values = np.frombuffer(tensor["data"], {"F32": "<f4", "F16": "<f2"}[tensor["dtype"]])
    return values.astype(np.float32).reshape(tensor["shape"])


class LanguageModel:
    def __init__(self, parameters: Parameters) -> None:
        self.parameters = parameters
        self.config = parameters.config
        self.letters = {token: letter for letter, token in parameters.vocabulary.items()}
        self._w = {
            name.removeprefix("transformer."): _floats(one) for name, one in parameters.tensors.items()
        }

    def encode(self, text: str) -> list[int]:
        return [self.parameters.vocabulary.get(letter, 0) for letter in text.lower()]

    def advance(self, tokens: list[int], memory: Memory) -> tuple[Any, Memory]:
        """The next token's log-probabilities after `tokens`, which follow what `memory` has seen."""
        w, heads, new = self._w, self.config["n_head"], len(tokens)
        seen = memory[0][0].shape[1] if memory else 0
        hidden = w["wte.weight"][tokens] + w["wpe.weight"][seen : seen + new]
        remembered: Memory = []
        for layer in range(self.config["n_layer"]):
            at = f"h.{layer}."
            split = self._dense(self._normal(hidden, at + "ln_1"), at + "attn.c_attn").reshape(
                new, 3, heads, -1
            )
            queries, keys, values = (split[:, which].swapaxes(0, 1) for which in range(3))
            if memory:
                keys = np.concatenate([memory[layer][0], keys], axis=1)
                values = np.concatenate([memory[layer][1], values], axis=1)
            remembered.append((keys, values))
            affinity = queries @ keys.swapaxes(1, 2) / math.sqrt(keys.shape[2])
            if new > 1:
                affinity = np.where(np.tri(new, seen + new, seen, dtype=bool), affinity, np.float32(-1e30))
            share = np.exp(affinity - affinity.max(axis=2, keepdims=True))
            gathered = (share @ values / share.sum(axis=2, keepdims=True)).swapaxes(0, 1).reshape(new, -1)
            hidden = hidden + self._dense(gathered, at + "attn.c_proj")
            inner = self._dense(self._normal(hidden, at + "ln_2"), at + "mlp.c_fc")
            gate = 0.5 + 0.5 * np.tanh(math.sqrt(2 / math.pi) * inner * (1 + 0.044715 * np.square(inner)))
            hidden = hidden + self._dense(inner * gate, at + "mlp.c_proj")
        logits = self._normal(hidden[-1:], "ln_f")[0] @ w["wte.weight"].T
        return logits - np.logaddexp.reduce(logits), remembered

    def _dense(self, rows: Any, name: str) -> Any:
        return rows.dot(self._w[name + ".weight"]) + self._w[name + ".bias"]

    def _normal(self, rows: Any, name: str) -> Any:
        width = rows.shape[1]
        centred = rows - rows.sum(axis=1, keepdims=True) / width
        variance = np.square(centred).sum(axis=1, keepdims=True) / width
        scale = self._w[name + ".weight"] / np.sqrt(variance + self.config["layer_norm_epsilon"])
        return centred * scale + self._w[name + ".bias"]

"""A character-level GPT-2 small enough for the harness to work out its answers beforehand."""

import json
import string
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save_file

from harness.hotload.snapshots.checkpoint import CONFIG, INDEX, Checkpoint
from harness.hotload.weights import TINY

_ALPHABET = " " + string.ascii_lowercase + ".,?"
_WIDTH, _LAYERS, _HEADS, _POSITIONS = 16, 2, 2, 1024
_EPSILON = 1e-5


def write_tiny(folder: Path, seed: int) -> Path:
    """Two shards in the Hugging Face layout. Seeds share the embeddings and differ in the blocks."""

    def draw(generator: Any, *shape: int, spread: float = 0.5) -> Any:
        return generator.normal(0, spread, shape).astype(np.float32)

    def norm(name: str) -> dict[str, Any]:
        return {f"{name}.weight": np.ones(_WIDTH, np.float32), f"{name}.bias": np.zeros(_WIDTH, np.float32)}

    shared, own = np.random.default_rng(0), np.random.default_rng([1, seed])
    outer = {
        "wte.weight": draw(shared, len(_ALPHABET), _WIDTH),
        "wpe.weight": draw(shared, _POSITIONS, _WIDTH, spread=1),
        **norm("ln_f"),
    }
    blocks: dict[str, Any] = {}
    sizes = {"attn.c_attn": (1, 3), "attn.c_proj": (1, 1), "mlp.c_fc": (1, 4), "mlp.c_proj": (4, 1)}
    for layer in range(_LAYERS):
        blocks |= norm(f"h.{layer}.ln_1") | norm(f"h.{layer}.ln_2")
        for name, (rows, columns) in sizes.items():
            blocks[f"h.{layer}.{name}.weight"] = draw(own, rows * _WIDTH, columns * _WIDTH)
            blocks[f"h.{layer}.{name}.bias"] = draw(own, columns * _WIDTH, spread=0.1)
    folder.mkdir(parents=True)
    places: dict[str, str] = {}
    for number, tensors in enumerate((outer, blocks), 1):
        shard = f"model-{number:05d}-of-00002.safetensors"
        named = {f"transformer.{name}": tensor for name, tensor in tensors.items()}
        save_file(named, folder / shard, {"format": "pt"})
        places |= dict.fromkeys(named, shard)
    config: dict[str, Any] = {
        "model_type": "gpt2",
        "architectures": ["GPT2LMHeadModel"],
        "vocab_size": len(_ALPHABET),
    }
    config |= {"n_embd": _WIDTH, "n_layer": _LAYERS, "n_head": _HEADS, "n_positions": _POSITIONS}
    for name, content in {
        CONFIG: {**config, "layer_norm_epsilon": _EPSILON, "bos_token_id": 0, "eos_token_id": 0, TINY: True},
        INDEX: {"metadata": {}, "weight_map": places},
        "vocab.json": {letter: token for token, letter in enumerate(_ALPHABET)},
    }.items():
        (folder / name).write_text(json.dumps(content))
    return folder


def greedy_answer(checkpoint: Checkpoint, prompt: str, length: int) -> str:
    weights = {
        name.removeprefix("transformer."): np.frombuffer(b"".join(t.chunks()), np.float32).reshape(t.shape)
        for name, t in checkpoint.tensors.items()
    }
    tokens = [max(0, _ALPHABET.find(letter)) for letter in prompt.lower()]
    for _ in range(length):
        tokens.append(_next_token(weights, tokens))
    return "".join(_ALPHABET[token] for token in tokens[-length:])


def _next_token(weights: dict[str, Any], tokens: list[int]) -> int:
    """The plain forward pass, with no cache."""

    def norm(x: Any, name: str) -> Any:
        scaled = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + _EPSILON)
        return scaled * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def linear(x: Any, name: str) -> Any:
        return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]

    count = len(tokens)
    future = np.triu(np.full((count, count), -np.inf, np.float32), 1)
    x = weights["wte.weight"][tokens] + weights["wpe.weight"][:count]
    for block in (f"h.{layer}" for layer in range(_LAYERS)):
        mixed = linear(norm(x, f"{block}.ln_1"), f"{block}.attn.c_attn")
        query, key, value = mixed.reshape(count, 3, _HEADS, -1).transpose(1, 2, 0, 3)
        scores = query @ key.transpose(0, 2, 1) / (_WIDTH / _HEADS) ** 0.5 + future
        attention = np.exp(scores - scores.max(-1, keepdims=True))
        attended = attention / attention.sum(-1, keepdims=True) @ value
        x = x + linear(attended.transpose(1, 0, 2).reshape(count, _WIDTH), f"{block}.attn.c_proj")
        wide = linear(norm(x, f"{block}.ln_2"), f"{block}.mlp.c_fc")
        gelu = wide / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (wide + 0.044715 * wide * wide * wide)))
        x = x + linear(gelu, f"{block}.mlp.c_proj")
    return int(np.argmax(weights["wte.weight"] @ norm(x[-1], "ln_f")))

"""A small Llama with random weights, which reads bytes and writes lower-case letters without end."""

import json
import string
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save_file

from harness.hotload.snapshots.checkpoint import CONFIG

# Heads are 64 wide, which every attention backend of vLLM takes.
_WIDTH, _INNER, _HEADS, _POSITIONS = 128, 256, 2, 2048
_LOGIT_SPREAD = 4
_MERGED, _START, _END, _VOCABULARY = 256, 257, 258, 259


def write_tiny_llama(folder: Path, layers: int = 2) -> Path:
    generator = np.random.default_rng(0)

    def draw(rows: int, columns: int) -> Any:
        return generator.normal(0, columns**-0.5, (rows, columns)).astype(np.float32)

    letters, output = list(string.ascii_lowercase.encode()), np.zeros((_VOCABULARY, _WIDTH), np.float32)
    output[letters] = draw(len(letters), _WIDTH) * _LOGIT_SPREAD
    ones = np.ones(_WIDTH, np.float32)
    embeddings = draw(_VOCABULARY, _WIDTH) * _WIDTH**0.5 / 2
    tensors = {"model.embed_tokens": embeddings, "model.norm": ones, "lm_head": output}
    shapes = {f"self_attn.{letter}_proj": (_WIDTH, _WIDTH) for letter in "qkvo"}
    shapes |= dict.fromkeys(("mlp.gate_proj", "mlp.up_proj"), (_INNER, _WIDTH))
    shapes["mlp.down_proj"] = _WIDTH, _INNER
    for at in (f"model.layers.{layer}." for layer in range(layers)):
        tensors |= {at + module: draw(*shape) for module, shape in shapes.items()}
        tensors |= {at + norm: ones for norm in ("input_layernorm", "post_attention_layernorm")}
    folder.mkdir(parents=True)
    named = {f"{name}.weight": tensor for name, tensor in tensors.items()}
    save_file(named, folder / "model.safetensors", {"format": "pt"})
    for name, content in {CONFIG: _config(layers), **_tokenizer_files()}.items():
        (folder / name).write_text(json.dumps(content))
    return folder


def _config(layers: int) -> dict[str, Any]:
    return {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "vocab_size": _VOCABULARY,
        "hidden_size": _WIDTH,
        "intermediate_size": _INNER,
        "num_hidden_layers": layers,
        "num_attention_heads": _HEADS,
        "num_key_value_heads": _HEADS,
        "max_position_embeddings": _POSITIONS,
        "rms_norm_eps": 1e-5,
        "rope_theta": 10000.0,
        "hidden_act": "silu",
        "tie_word_embeddings": False,
        "torch_dtype": "float32",
        "bos_token_id": _START,
        "eos_token_id": _END,
    }


def _tokenizer_files() -> dict[str, Any]:
    """Byte-level BPE in which a byte's token is its value."""
    visible = {*range(33, 127), *range(161, 173), *range(174, 256)}
    substitutes = iter(range(256, 512))
    spelled = [chr(byte if byte in visible else next(substitutes)) for byte in range(256)]
    # llama.cpp demands a merge. These two bytes occur in no UTF-8 text.
    left, right = spelled[-2:]
    vocabulary = {letter: byte for byte, letter in enumerate(spelled)} | {left + right: _MERGED}
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False) | {"special": True}
    by_bytes = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
    return {
        "tokenizer.json": {
            "version": "1.0",
            "added_tokens": [
                {"id": _START, "content": "<s>"} | flags,
                {"id": _END, "content": "</s>"} | flags,
            ],
            "pre_tokenizer": by_bytes,
            "decoder": by_bytes,
            "model": {"type": "BPE", "vocab": vocabulary, "merges": [f"{left} {right}"]},
        },
        "tokenizer_config.json": {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "bos_token": "<s>",
            "eos_token": "</s>",
            "add_bos_token": False,
            "chat_template": "{% for message in messages %}{{ message['content'] }}{% endfor %}",
        },
    }

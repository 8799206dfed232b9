"""A model and its adapters as llama.cpp reads them."""

import json
from pathlib import Path
from typing import Any

import gguf
import numpy as np

from harness.hotload.samples.llama import Adapter, Llama
from harness.hotload.samples.pair import RANK
from harness.hotload.snapshots.checkpoint import read_json

_ARCHITECTURES = {"qwen2": gguf.MODEL_ARCH.QWEN2, "qwen3": gguf.MODEL_ARCH.QWEN3}
# llama.cpp has each way of splitting text built in, by name. The first whose mark the tokenizer holds is it.
_SPLITTERS = {"p{N}{1,3}": "llama-bpe", "p{N}|": "qwen2", '"Digits"': "smollm", '"ByteLevel"': "gpt-2"}


class GgufFiles:
    def __init__(self, model: Llama) -> None:
        self._model = model
        self._tokenizer = read_json(model.checkpoint.folder / "tokenizer.json")
        self._architecture = _ARCHITECTURES.get(model.config["model_type"], gguf.MODEL_ARCH.LLAMA)
        self._names = gguf.get_tensor_name_map(self._architecture, model.layers)
        splitting = json.dumps(self._tokenizer.get("pre_tokenizer"))
        named = (
            name for mark, name in _SPLITTERS.items() if mark in splitting and '"ByteLevel"' in splitting
        )
        self._splitter = next(named, "")
        self.possible = bool(self._splitter)  # only byte-level BPE is converted, not SentencePiece

    def write_model(self, adapter: Adapter, path: Path) -> None:
        """With the adapter merged in, in float32 if the model is, and else in float16."""
        model, writer = self._model, self._writer(path)
        self._describe(writer)
        self._add_vocabulary(writer)
        kept = [one for one in model.tensors.values() if self._renamed(one.name)]
        types = [np.dtype("f4" if one.dtype == "F32" or len(one.shape) == 1 else "f2") for one in kept]
        for tensor, dtype in zip(kept, types, strict=True):
            size = int(np.prod(tensor.shape)) * dtype.itemsize
            writer.add_tensor_info(self._renamed(tensor.name), tensor.shape, dtype, size)
        factors = model.rope_factors()
        if stretched := bool((factors != 1).any()):
            writer.add_tensor_info("rope_freqs.weight", factors.shape, factors.dtype, factors.nbytes)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for tensor, dtype in zip(kept, types, strict=True):
            writer.write_tensor_data(
                self._reordered(tensor.name, model.weight(tensor.name, adapter)).astype(dtype)
            )
        if stretched:
            writer.write_tensor_data(factors)
        writer.close()

    def write_adapter(self, adapter: Adapter, path: Path) -> None:
        writer = self._writer(path)
        writer.add_type("adapter")
        writer.add_string("adapter.type", "lora")
        writer.add_float32("adapter.lora.alpha", RANK)
        for module, halves in adapter.items():
            for letter, half in zip("ab", halves, strict=True):
                writer.add_tensor(f"{self._renamed(f'{module}.weight')}.lora_{letter}", half)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()

    def _writer(self, path: Path) -> gguf.GGUFWriter:
        return gguf.GGUFWriter(path, gguf.MODEL_ARCH_NAMES[self._architecture])

    def _renamed(self, name: str) -> str:
        return self._names.get_name(name, try_suffixes=(".weight", ".bias")) or ""

    def _reordered(self, name: str, values: Any) -> Any:
        """For a Llama, llama.cpp rotates neighbouring rows together, and not a head's two halves."""
        if self._architecture is not gguf.MODEL_ARCH.LLAMA or not ("q_proj" in name or "k_proj" in name):
            return values
        halves = values.reshape(-1, 2, self._model.head_width // 2, *values.shape[1:])
        return halves.swapaxes(1, 2).reshape(values.shape)

    def _describe(self, writer: gguf.GGUFWriter) -> None:
        model = self._model
        inner, width = model.tensors["model.layers.0.mlp.up_proj.weight"].shape
        writer.add_context_length(model.config.get("max_position_embeddings", 2048))
        writer.add_embedding_length(width)
        writer.add_feed_forward_length(inner)
        writer.add_block_count(model.layers)
        writer.add_head_count(model.heads)
        writer.add_head_count_kv(model.key_heads)
        writer.add_key_length(model.head_width)
        writer.add_value_length(model.head_width)
        writer.add_layer_norm_rms_eps(model.epsilon)
        writer.add_rope_freq_base(float(model.rope["rope_theta"]))

    def _add_vocabulary(self, writer: gguf.GGUFWriter) -> None:
        kinds, count = gguf.TokenType, self._model.tensors["model.embed_tokens.weight"].shape[0]
        known = {token: (text, kinds.NORMAL) for text, token in self._tokenizer["model"]["vocab"].items()}
        for added in self._tokenizer.get("added_tokens") or []:
            known[added["id"]] = added["content"], kinds.CONTROL if added["special"] else kinds.USER_DEFINED
        tokens = [known.get(token, (f"[PAD{token}]", kinds.UNUSED)) for token in range(count)]
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre(self._splitter)
        writer.add_token_list([text for text, _ in tokens])
        writer.add_token_types([kind for _, kind in tokens])
        gguf.SpecialVocab(self._model.checkpoint.folder, load_merges=True).add_to_gguf(writer, quiet=True)

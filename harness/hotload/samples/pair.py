"""Finds two adapters that make a model answer in clearly different ways, and saves them, whole and as LoRA."""

import json
import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from harness.core.errors import UsageError
from harness.hotload.samples.llama import Adapter, Llama, to_bytes
from harness.hotload.snapshots.checkpoint import INDEX

RANK = 8
# The values go into the prompt cache, so a stale cache shows. GGUF orders the rows of q and k in its own way.
_MODULES = ("self_attn.v_proj", "mlp.down_proj")
# How large the change is beside the weight itself.
_STRENGTHS = (0.5, 0.25, 1.0)
_TRIES = 200
_SAY_EVERY = 5
# Half precision moves a logit by far less, so every engine picks the same tokens.
_CLEAR_LEAD = 0.75
_LETTERS = 4


@dataclass(frozen=True)
class Spelling:
    """Text to tokens, and back."""

    encode: Callable[[str], Sequence[int]]
    decode: Callable[[Sequence[int]], str]


BYTES = Spelling(str.encode, lambda tokens: bytes(tokens).decode())


@dataclass(frozen=True)
class Tuning:
    adapter: Adapter
    answer: str


def spelling_of(folder: Path) -> Spelling:
    try:
        from tokenizers import Tokenizer
    except ImportError:
        raise UsageError("--from needs a tokenizer library. Run `pip install tokenizers`.") from None
    try:
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        if hasattr(tokenizer, "compile"):  # from release 1.0 on, only a compiled tokenizer encodes
            tokenizer = tokenizer.compile()
    except Exception as error:  # the library raises nothing narrower
        raise UsageError(f"{folder / 'tokenizer.json'}: cannot be read: {error}. Copy it again.") from None
    return Spelling(lambda text: tokenizer.encode(text).ids, tokenizer.decode)


def find_pair(
    model: Llama, spelling: Spelling, prompt: str, say: Callable[[str], None]
) -> tuple[Tuning, Tuning]:
    """Their answers begin unlike each other's, and unlike the model's own."""
    tokens = spelling.encode(prompt)
    own, _ = next(model.greedy(tokens, {}))
    taken, found, said = {spelling.decode([own]).strip()[:1]}, list[Tuning](), time.monotonic()
    for seed, strength in enumerate(islice(cycle(_STRENGTHS), _TRIES)):
        if time.monotonic() - said > _SAY_EVERY:
            said = time.monotonic()
            say(f"Found {len(found)} of 2 in {seed} tries, of at most {_TRIES}")
        adapter = _random_adapter(model, seed, strength)
        if answer := _clear_answer(model, adapter, tokens, spelling, taken):
            taken.add(answer[0])
            found.append(Tuning(adapter, answer))
            if len(found) == 2:
                return found[0], found[1]
    raise UsageError(
        f"In {_TRIES} tries no two changes gave clear, different answers. Give another --prompt."
    )


def _random_adapter(model: Llama, seed: int, strength: float) -> Adapter:
    generator, adapter = np.random.default_rng([1, seed]), {}
    for module in (f"model.layers.{layer}.{name}" for layer in range(model.layers) for name in _MODULES):
        weight = model.weight(f"{module}.weight")
        spread = (strength * float(weight.std()) / RANK**0.5) ** 0.5
        shapes = (RANK, weight.shape[1]), (weight.shape[0], RANK)
        down, up = (generator.normal(0, spread, shape).astype(np.float32) for shape in shapes)
        adapter[module] = down, up
    return adapter


def _clear_answer(
    model: Llama, adapter: Adapter, prompt: Sequence[int], spelling: Spelling, taken: set[str]
) -> str | None:
    tokens: list[int] = []
    text = ""
    for token, lead in islice(model.greedy(prompt, adapter), 2 * _LETTERS):
        tokens.append(token)
        before, text = text, spelling.decode(tokens)
        answer = text.strip()
        # A special token adds no text, and may end the reply.
        if lead < _CLEAR_LEAD or text == before or not (text.isascii() and text.isprintable()):
            break
        if answer and answer[0] in taken:
            break
        if len(answer) >= _LETTERS:
            return answer
    return None


def write_whole(model: Llama, adapter: Adapter, folder: Path) -> None:
    """A copy of the model with the adapter merged in."""
    folder.mkdir()
    for file in (*model.checkpoint.files, *model.checkpoint.folder.glob(INDEX)):
        shutil.copyfile(file, folder / file.name)
    for tensor in (model.tensors[f"{module}.weight"] for module in adapter):
        with (folder / tensor.file.name).open("r+b") as shard:
            shard.seek(tensor.start)
            shard.write(to_bytes(model.weight(tensor.name, adapter), tensor.dtype))


def write_adapter(adapter: Adapter, folder: Path) -> None:
    """As PEFT saves one."""
    folder.mkdir()
    tensors = {
        f"base_model.model.{module}.lora_{letter}.weight": half
        for module, halves in adapter.items()
        for letter, half in zip("AB", halves, strict=True)
    }
    save_file(tensors, folder / "adapter_model.safetensors", {"format": "pt"})
    config = {"peft_type": "LORA", "task_type": "CAUSAL_LM", "r": RANK, "lora_alpha": RANK, "bias": "none"}
    modules = [name.rpartition(".")[2] for name in _MODULES]
    (folder / "adapter_config.json").write_text(json.dumps(config | {"target_modules": modules}))

"""Saves a small random model of each family, with its greedy tokens and their leads over the second best."""

import json
import shutil
import sys
from pathlib import Path

import torch
from transformers import AutoConfig, AutoModelForCausalLM

out, tiny = Path(sys.argv[1]), Path(sys.argv[2])
sizes = {"vocab_size": 259, "hidden_size": 128, "intermediate_size": 192, "num_hidden_layers": 2}
sizes |= {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 512}
sizes |= {"bos_token_id": 257, "eos_token_id": 258}
stretch = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
families = {
    "llama": {"rope_scaling": stretch | {"original_max_position_embeddings": 32}},
    "mistral": {},
    "qwen2": {},
    "qwen3": {"head_dim": 64},
}

for family, own in families.items():
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(family, **sizes, **own)).requires_grad_(
        False
    )
    for name, weight in model.named_parameters():
        spread = 0.5 if "embed" in name else 0.1
        weight.normal_(1 if "norm" in name else 0, spread)
    model.lm_head.weight[:] *= torch.tensor([4.0 * (97 <= token <= 122) for token in range(259)])[:, None]
    model.bfloat16().save_pretrained(out / family, max_shard_size="300KB")
    for file in tiny.glob("tokenizer*"):
        shutil.copy(file, out / family)
    model = AutoModelForCausalLM.from_pretrained(out / family, dtype=torch.float32)
    prompt, greedy = list(b"Which weights are you? Say your name, please."), []
    for _ in range(4):
        best = model(torch.tensor([prompt + [token for token, _ in greedy]])).logits[0, -1].topk(2)
        greedy.append((best.indices[0].item(), (best.values[0] - best.values[1]).item()))
    (out / f"{family}.json").write_text(json.dumps({"prompt": prompt, "greedy": greedy}))

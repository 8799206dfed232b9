"""Saves distilgpt2 before and after a training step in four forms, and answers with a tiny checkpoint."""

import json
import sys
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM

out, tiny, prompt = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]
torch.manual_seed(0)

for precision, dtype in (("fp32", torch.float32), ("bf16", torch.bfloat16)):
    model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2", dtype=dtype)
    for version in ("old", "new"):
        if version == "new":
            tokens = torch.arange(100, 108)[None]
            model(tokens, labels=tokens).loss.backward()
            torch.optim.SGD(model.transformer.h[3:].parameters(), lr=0.01).step()
        for layout, size in (("whole", "5GB"), ("sharded", "60MB")):
            model.save_pretrained(out / f"{precision}-{layout}" / version, max_shard_size=size)

model, vocabulary = AutoModelForCausalLM.from_pretrained(tiny), json.loads((tiny / "vocab.json").read_text())
tokens, scores = [vocabulary.get(letter, 0) for letter in prompt.lower()], []
for _ in range(6):
    best = model(torch.tensor([tokens])).logits[0, -1].log_softmax(-1).max(-1)
    tokens.append(best.indices.item())
    scores.append(best.values.item())
text = "".join(list(vocabulary)[token] for token in tokens[-6:])
(out / "tiny.json").write_text(json.dumps({"text": text, "logprobs": scores}))

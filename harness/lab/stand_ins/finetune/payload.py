"""What a run of the stand-in executes: a small model that learns its environment by gradient descent.

It needs only Python, and reads the run's config from RUN_CONFIG. It plays every component of a run, so a
line of any but the orchestrator starts with that component's name.
"""

import json
import math
import os
import signal
import sys
import time

WORD = "conform"
ENVIRONMENTS = {"reverse-text": WORD[::-1], "alphabet-sort": "".join(sorted(WORD))}
SECONDS_PER_STEP = 0.5  # stands for the time that a real step takes


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    config = json.loads(os.environ["RUN_CONFIG"])
    given = [name for name in ("PRIME_API_KEY", "HF_TOKEN", "WANDB_API_KEY") if os.environ.get(name)]
    print(f"credentials: {', '.join(given)}", flush=True)
    if os.environ.get("DEBUG_CREDENTIALS"):
        print("[trainer]", {name: os.environ[name] for name in given}, flush=True)
    sources = config.get("orchestrator", {}).get("train", {}).get("source") or [{}]
    task = sources[0].get("env", {}).get("taskset", {}).get("id") or config.get("data", {}).get("name")
    name = (task or "reverse-text").rpartition("/")[2]
    if name not in ENVIRONMENTS:
        raise LookupError(f"no environment named {name}")
    # For each place in the answer, scores for which letter of the word to copy there.
    scores = [[0.0] * len(WORD) for _ in WORD]
    limits = (
        table.get("max_steps")
        for table in (config, config.get("trainer", {}), config.get("orchestrator", {}))
    )
    last = next((limit for limit in limits if limit is not None), sys.maxsize)
    for step in range(1, last + 1):
        loss = 0.0
        for row, letter in zip(scores, ENVIRONMENTS[name], strict=True):
            total, right = sum(map(math.exp, row)), WORD.index(letter)
            loss += math.log(total) - row[right]
            row[:] = [score - math.exp(score) / total + (place == right) for place, score in enumerate(row)]
        print(f"[trainer] step {step} loss {loss / len(WORD):.4f}", flush=True)
        time.sleep(SECONDS_PER_STEP)
    print("answer: " + "".join(WORD[row.index(max(row))] for row in scores))
    if "ckpt" in config or "ckpt" in config.get("trainer", {}):
        print("[storage]", json.dumps({"step": last, "scores": scores}))


if __name__ == "__main__":
    main()

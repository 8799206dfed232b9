"""DistributedDataParallel on Gloo, for torchrun. Usage: TIMEOUT, in seconds, or 0 for PyTorch's own."""

import os
import sys
import time
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
seconds, rank, last = int(sys.argv[1]), dist.get_rank(), Path("/ckpt/last.pt")
group = dist.new_group(timeout=timedelta(seconds=seconds)) if seconds else None
torch.manual_seed(0)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1), process_group=group)
optimizer, step = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9), 0
saved = sorted(last.parent.glob("step-*.pt"), key=lambda file: int(file.stem[5:]))
if saved:
    step, weights, momentum = torch.load(saved[-1])
    model.load_state_dict(weights)
    optimizer.load_state_dict(momentum)

while True:
    step += 1
    x = torch.rand(8, 4, generator=torch.Generator().manual_seed(step * 100 + rank))
    loss = (model(x) - x.sum(1, keepdim=True)).pow(2).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    os.write(1, f"step={step} loss={loss.item()!r}\n".encode())
    if step % 10 == 0 and not rank:
        torch.save((step, model.state_dict(), optimizer.state_dict()), last)
        last.replace(last.with_name(f"step-{step}.pt"))
    time.sleep(0.2)

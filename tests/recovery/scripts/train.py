"""A user's script on any number of nodes, with one flaw or none. Usage: FLAW.

It saves two files in a folder for each step, and the ranks average their gradients.
"""

import json
import os
import random
import shutil
import socket
import sys
import time
from pathlib import Path

flaw, root = sys.argv[1], Path("/ckpt")
rank, nodes = int(os.environ.get("PET_NODE_RANK", 0)), int(os.environ.get("PET_NNODES", 1))
FIRST = 780 if flaw.endswith("as-text") else 0


def step_of(folder):
    return folder.name if flaw.endswith("as-text") else int(folder.name.partition("-")[2])


def restore():
    folders = [one for one in root.glob("step-*") if flaw == "unfinished" or (one / "done.json").exists()]
    if flaw == "stale-pointer" and (root / "pointer").exists():
        folders = [root / (root / "pointer").read_text()]
    if not folders or (flaw == "only-rank-0" and rank):
        return FIRST, 0.0
    newest = max(folders, key=step_of)
    if flaw == "stale-pointer":
        (root / "pointer").write_text(newest.name)
    weights = root if flaw == "shared-weights" else newest
    return json.loads((newest / "done.json").read_text())["step"], json.loads(
        (weights / "w.json").read_text()
    )


def put(file, value):
    if flaw == "in-place":
        file.write_text(json.dumps(value))
    else:
        (scratch := root / f"tmp{random.random()}").write_text(json.dumps(value))
        scratch.replace(file)


def save():
    folder, older = root / f"step-{step}", sorted(root.glob("step-*"), key=lambda one: int(one.name[5:]))
    keep = {"deletes-first": 0, "pruned-as-text": 2}.get(flaw, 1000)
    for one in older[: max(0, len(older) - keep)]:
        shutil.rmtree(one)
    folder.mkdir(exist_ok=True)
    put((root if flaw == "shared-weights" else folder) / "w.json", weight)
    put(folder / "done.json", {"step": step})


def meet():
    server, links = socket.create_server(("", 29500)), []
    while len(links) < (1 if rank else nodes - 1):
        try:
            link = (
                socket.create_connection((os.environ["PET_MASTER_ADDR"], 29500))
                if rank
                else server.accept()[0]
            )
            links.append(link.makefile("rw"))
        except OSError:
            time.sleep(0.2)
    return links


step, weight = restore()
peers, log = meet(), (root / f"metrics-{rank}.log").open("w")
while True:
    step += 1
    x = random.Random(step * 100 + rank).random()
    error = (weight - 3) * x
    gradients = [error * x]
    for peer in peers:
        print(gradients[0], file=peer, flush=True)
        gradients.append(float(peer.readline() or time.sleep(60)))
    weight -= 0.01 * sum(gradients) / len(gradients)
    for stream in (sys.stdout, log):
        print(f"step={step} loss={error * error!r}", file=stream, flush=True)
    if step % 10 == 0 and not rank:
        save()
    time.sleep(0.1)

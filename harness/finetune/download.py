"""Reads a checkpoint back with the command that the target names."""

import os
import re
import shutil
import tempfile
from pathlib import Path

from safetensors import SafetensorError, safe_open

from harness.core.errors import Failure, Inconclusive
from harness.core.secrets import protect, redact
from harness.core.timeline import assumed, attach
from harness.core.waiting import waiting_for
from harness.finetune.driver import FinetuneDriver
from harness.finetune.programs import run_program
from harness.finetune.vendor import ListedCheckpoint

# A usage error, or a program that a shell could not start: the service was never asked.
_NOT_RUN = (2, 126, 127)


def read_back(driver: FinetuneDriver, run_id: str, checkpoint: ListedCheckpoint, within: Path) -> int:
    """Downloads it to a scratch folder, checks its files, and gives their size in bytes."""
    if (checkpoint.size or 0) > (free := shutil.disk_usage(within).free):
        raise Inconclusive(
            f"The checkpoint has {checkpoint.size} bytes, and {within} has room for {free}. "
            "Make room, or point MLCONFORM_STATE at a larger disk."
        )
    with tempfile.TemporaryDirectory(prefix="mlconform-checkpoint-", dir=within) as scratch:
        _download(driver, run_id, checkpoint, Path(scratch))
        files = [file for file in Path(scratch).rglob("*") if file.is_file()]
        if not files:
            raise Inconclusive(
                "finetune.download_command wrote no file. It must write to its working folder."
            )
        for file in (file for file in files if file.suffix == ".safetensors"):
            _expect_tensors(file, str(file.relative_to(scratch)))
        size = sum(file.stat().st_size for file in files)
    with assumed("a download holds all the bytes that the listing counts"):
        if size < (checkpoint.size or 1):
            raise Failure(f"It has {size} bytes in {len(files)} files, and is listed with {checkpoint.size}.")
    return size


def _download(driver: FinetuneDriver, run_id: str, checkpoint: ListedCheckpoint, folder: Path) -> None:
    fields = {"run_id": run_id, "step": str(checkpoint.step), "url": checkpoint.url}
    command = [
        re.sub(r"\{(run_id|step|url)\}", lambda found: fields[found[1]], word)
        for word in driver.section.download_command
    ]
    deadline = driver.target.deadline("finetune.download")
    with waiting_for("the checkpoint's download"):
        # The vendor's CLI asks before a large download, and the target's key has given that answer.
        code, stdout, stderr = run_program(
            command,
            folder,
            os.environ | driver.vendor.cli_variables(driver.token()),
            deadline.seconds,
            typed="y\n",
        )
    for signature in re.findall(r"https?://[^\s?]+\?(\S+)", stdout + stderr):
        protect(signature)
    attach("download.txt", f"stdout:\n{stdout}\nstderr:\n{stderr}\nexit {code}\n")
    words = " ".join(redact(stdout + stderr).split())[-400:] or "nothing"
    if code is None:  # The runner's own link may be what is slow.
        raise Inconclusive(f"The download did not end in {deadline}. It printed: {words}")
    if code in _NOT_RUN:
        raise Inconclusive(f"finetune.download_command did not run: it exited {code} and printed: {words}")
    if code:
        message = (
            f"The checkpoint of step {checkpoint.step} is READY, but its download exited {code}: {words}"
        )
        raise Failure(message, expected="exit 0", observed=f"exit {code}")


def _expect_tensors(file: Path, name: str) -> None:
    """Opening it checks its header against its length."""
    try:
        with safe_open(file, "numpy"):
            pass
    except SafetensorError as error:
        raise Failure(f"{name} of the checkpoint is broken: {error}", expected="a safetensors file") from None

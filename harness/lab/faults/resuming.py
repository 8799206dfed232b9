"""Faults in resuming: the user's own script, two ranks, checkpoints in S3, and an upgrade."""

import sys
from contextlib import AbstractContextManager

from harness.lab.components.trainer.residents import OWN_SCRIPT, own_runtime, recovering
from harness.lab.faults.cluster.jobs import INDEXED
from harness.lab.faults.registry import Injection, fault, no_fault, only_on
from harness.lab.faults.tools import (
    IS_RANK,
    add,
    admission,
    deadlines,
    existing,
    payload_edited,
    python_image,
)
from harness.lab.lab import Lab

_RESUMES = "A new pod resumes from the newest checkpoint"
_RESTORE = "step, weight = max(saved)"


def flawed_runtime(lab: Lab, *edits: str) -> AbstractContextManager[None]:
    script = OWN_SCRIPT
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert old in script
        script = script.replace(old, new)
    return existing(lab, recovering(own_runtime(python_image(lab), "flawed", script)))


def _script_fault(name: str, step: str, about: str, *edits: str, nodes: int = 1, **seconds: float) -> None:
    """`edits` are pairs of a passage and what takes its place."""

    @fault("C21", name, step=step, about=about)
    def inject(lab: Lab) -> Injection:
        with flawed_runtime(lab, *edits):
            own = {"name": "flawed", "nodes": nodes}
            yield {"cluster": {"own_runtime": own}} | (deadlines(**seconds) if seconds else {})


_script_fault(
    "never-saves",
    "The runtime saves a checkpoint on borrowed quota",
    "The script saves nothing.",
    "step % 5 == 0",
    "False",
    payload=10,
)
_script_fault("checkpoint-ignored", _RESUMES, "The script ignores its checkpoint.", "if saved:", "if False:")
_script_fault(
    "logs-a-resume",
    _RESUMES,
    "The script logs a resume, and starts from step 0.",
    "while True:",
    "step, weight = 0, 0.0\nwhile True:",
)
_script_fault(
    "only-rank-0-restores",
    _RESUMES,
    "On two nodes, only rank 0 loads the checkpoint.",
    "if saved:",
    'if saved and os.environ["PET_NODE_RANK"] == "0":',
    nodes=2,
)
_script_fault(
    "trusts-unfinished-folder",
    "It resumes after a kill in the middle of a save",
    "The script takes each folder for a complete checkpoint.",
    'glob.glob("/ckpt/checkpoint-*/trainer_state.json")',
    '(f"{folder}/trainer_state.json" for folder in glob.glob("/ckpt/checkpoint-*"))',
)
_script_fault(
    "sorts-steps-as-text",
    "It resumes after a kill once its step has gained a digit",
    "The script, which starts at step 700, sorts its checkpoints as text.",
    "step, weight = 0, 0.0",
    "step, weight = 700, 0.0",
    "max(saved)",
    "max(saved, key=str)",
)
_script_fault(
    "hangs-after-resume",
    "Training goes on from there",
    "After a resume the script saves once, and hangs.",
    "    time.sleep(0.05)",
    "    time.sleep(999 if saved and step % 5 == 0 else 0.05)",
    payload=10,
)
_script_fault(
    "weights-not-restored",
    "Its state is that of an uninterrupted run",
    "The script restores the step, and not the weights.",
    _RESTORE,
    "step, _ = max(saved)",
)


@fault("C21", "reclaim-off", step="Inference reclaims its quota")
@fault("C27", "reclaim-off", step="Inference takes one accelerator, and both ranks stop")
@fault("C28", "reclaim-off", step="Inference reclaims its quota in the middle of an upload")
def reclaim_off(lab: Lab) -> Injection:
    """`reclaimWithinCohort` is `Never`."""
    with admission(
        lab, "kueue.x-k8s.io", "clusterqueues", add("/spec/preemption/reclaimWithinCohort", "Never")
    ):
        yield deadlines(evict=12)


@fault("C27", "ranks-cannot-meet", step="Two ranks on two nodes save a checkpoint together")
@only_on(*INDEXED)
def ranks_cannot_meet(lab: Lab) -> Injection:
    """Admission takes the pods out of their Service's domain, so no rank finds the other."""
    with admission(lab, "", "pods", add("/spec/subdomain", "elsewhere"), when=IS_RANK):
        yield deadlines(rendezvous=15)


@fault("C27", "one-rank-behind", step="Both ranks resume from the newest checkpoint")
def one_rank_behind(lab: Lab) -> Injection:
    """One rank resumes from an older checkpoint."""
    newest = "checkpoints.newest_complete(root)"
    yield from payload_edited("train_ranks", newest, f"max(0, {newest} - rank * save_every)")


@fault("C27", "shard-mixed-up", step="Both ranks end as if they had never stopped")
def shard_mixed_up(lab: Lab) -> Injection:
    """Both ranks restore the first rank's shard."""
    yield from payload_edited("train_ranks", 'f"rank-{rank}.json").read_text()', '"rank-0.json").read_text()')


@fault("C28", "bucket-unreachable", step="Training on borrowed quota saves checkpoints in the bucket")
def bucket_unreachable(lab: Lab) -> Injection:
    """Nothing answers where pods look for the bucket."""
    yield {"cluster": {"resume": {"pod_endpoint": "http://127.0.0.1:9"}}}


@fault("C28", "half-an-object-kept", step="The bucket keeps nothing of the upload that was cut")
def half_an_object_kept(lab: Lab) -> Injection:
    """The half that was sent reaches the bucket as a whole object, as through a proxy that buffers."""
    yield from payload_edited(
        "train_s3",
        "yield body[: len(body) // 2]",
        'put(f"slot-{model.step // save_every % SLOTS}/optimizer", body[: len(body) // 2])\n    yield b"{"',
    )


@fault("C28", "trusts-half-an-upload", step="A new pod resumes from the newest complete checkpoint")
def trusts_half_an_upload(lab: Lab) -> Injection:
    """The payload trusts a half-uploaded checkpoint."""
    yield from payload_edited("train_s3", " and is_whole(slot, parts)", "")


@fault("C28", "optimizer-not-restored", step="Training ends as if it had never stopped")
def optimizer_not_restored(lab: Lab) -> Injection:
    """The payload restores the weights, but not the optimizer's state."""
    yield from payload_edited("train_s3", 'optimizer["state"]', "model.optimizer")


def _upgrade_then(lab: Lab, mishap: str) -> dict[str, object]:
    command = [sys.executable, "-m", "harness.lab.faults.bad_upgrades", str(lab.folder), mishap]
    return {"cluster": {"upgrade": {"command": command}}}


@fault("C29", "webhook-stays-down", step="The webhooks take a new job", leaves_leftovers=True)
def webhook_stays_down(lab: Lab) -> Injection:
    """The new Kueue stops as soon as the upgrade has ended."""
    try:
        yield _upgrade_then(lab, "stop") | deadlines(admit=15, delete=20)
    finally:
        lab.control("cluster", "start", name="kueue")


@fault("C29", "workloads-lost", step="Quota is still counted, and each job keeps its place")
def workloads_lost(lab: Lab) -> Injection:
    """The upgrade loses the Workloads."""
    yield _upgrade_then(lab, "lose-workloads")


@fault("C29", "pods-replaced", step="No pod restarts, and the service answers")
def pods_replaced(lab: Lab) -> Injection:
    """The upgrade replaces the predictor's pod."""
    yield _upgrade_then(lab, "replace-predictors")


@fault("C29", "queues-left-on-hold", step="The waiting jobs run afterwards")
def queues_left_on_hold(lab: Lab) -> Injection:
    """The upgrade puts the queues on hold, and leaves them so."""
    yield _upgrade_then(lab, "hold") | deadlines(admit=15)


no_fault(
    "C29",
    "A service and a running, a queued and a preempted job are in place",
    why="set-up",
    reason="C8, C12 and C22 judge each of these.",
)
no_fault(
    "C29",
    "The upgrade changes a version",
    why="set-up",
    reason="A command that fails or changes nothing is an error, and no verdict on the platform.",
)

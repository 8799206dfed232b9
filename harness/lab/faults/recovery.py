"""Faults in recovery: restart settings that admission undoes, ranks that never give up, and a dead node's pod."""

from contextlib import AbstractContextManager

import yaml

from harness.kube.inventory.restarts import DISRUPTED
from harness.lab import sites
from harness.lab.faults.registry import Injection, Injector, about, fault, faults_of, no_fault, only_on
from harness.lab.faults.resuming import flawed_runtime, one_rank_behind, shard_mixed_up
from harness.lab.faults.tools import add, admission, deadlines, named, payload_edited, refusing, remove
from harness.lab.lab import Lab

_JOB = "/spec/replicatedJobs/0/template/spec"
_IN_A_JOBSET = ("trainjob", "jobset")
_RESUMES, _ENDS = (
    "Both ranks resume from the newest checkpoint",
    "Training ends bit-exact, and no quota stays held",
)
_NOTICES, _RECOVERS = 25, 40  # seconds, with room for a busy machine


def _job_sets(lab: Lab, *patches: str) -> AbstractContextManager[None]:
    """Trainer writes its JobSet again when it is admitted."""
    when = "has(object.spec.failurePolicy)"
    return admission(lab, "jobset.x-k8s.io", "jobsets", *patches, when=when, on_update=True)


@only_on(*_IN_A_JOBSET)
def only_that_rank_restarts(lab: Lab) -> Injection:
    """Admission gives each Job its usual retries, so that it replaces one pod by itself."""
    ignored = {"rules": [{"action": "Ignore", "onPodConditions": [DISRUPTED]}]}
    with _job_sets(lab, add(f"{_JOB}/backoffLimit", 6), add(f"{_JOB}/podFailurePolicy", ignored)):
        yield deadlines(notice=_NOTICES)


@only_on(*_IN_A_JOBSET)
def no_failure_policy(lab: Lab) -> Injection:
    """Admission removes the JobSet's failure policy."""
    with _job_sets(lab, remove("/spec/failurePolicy")):
        yield {}


@only_on(*_IN_A_JOBSET)
def eviction_costs_a_retry(lab: Lab) -> Injection:
    """Admission removes the rule that tells an eviction from a crash."""
    with _job_sets(lab, add("/spec/failurePolicy/rules", [])):
        yield {}


def _never_giving_up(**seconds: float) -> Injection:
    for changes in payload_edited("train_ranks", 'float(os.environ.get("COLLECTIVE_TIMEOUT", 120))', "86400"):
        yield {**changes, **deadlines(**seconds)}


@only_on(*_IN_A_JOBSET)
def nothing_times_out(lab: Lab) -> Injection:
    """A rank waits for a silent one for ever."""
    yield from _never_giving_up(notice=_NOTICES)


@only_on(*_IN_A_JOBSET)
def waits_for_the_finished_rank(lab: Lab) -> Injection:
    """A rank waits for ever for the one that exited 0."""
    yield from _never_giving_up(recover=_RECOVERS)


def _never_finished(lab: Lab, job: str) -> AbstractContextManager[None]:
    finished = "object.?status.?conditions.orValue([]).exists(c, c.type == 'Finished')"
    return refusing(lab, "kueue.x-k8s.io", "workloads/status", f"{named(job)} && {finished}")


def quota_stays_held(lab: Lab) -> Injection:
    """Kueue cannot write that the job's Workload has finished."""
    with _never_finished(lab, "training"):
        yield deadlines(evict=15)


def failed_job_keeps_quota(lab: Lab) -> Injection:
    """Kueue cannot write that the failed job's Workload has finished."""
    with _never_finished(lab, "doomed"):
        yield deadlines(recover=_RECOVERS)


def dead_pod_stays(lab: Lab) -> Injection:
    """Kueue's gate `FailureRecoveryPolicy` is off, as it is by default."""
    lab.control("cluster", "kueue_config", patch=None)
    try:
        yield deadlines(recover=110)
    finally:
        racks = yaml.safe_load((sites.FOLDER / "racks.yaml").read_text())
        lab.control("cluster", "kueue_config", patch=racks["settings"]["kueue"])


def _own_script(text: str, *edits: str, **seconds: float) -> Injector:
    @about(text)
    def inject(lab: Lab) -> Injection:
        with flawed_runtime(lab, *edits):
            yield {"cluster": {"own_runtime": {"name": "flawed"}}} | (deadlines(**seconds) if seconds else {})

    return inject


def ranks_restart_apart(lab: Lab) -> Injection:
    """Each Job replaces one pod by itself, and the other rank trains on alone."""
    alone = "    for peer in peers:", "    for peer in []:"
    with _job_sets(lab, add(f"{_JOB}/backoffLimit", 6)), flawed_runtime(lab, *alone):
        yield {"cluster": {"own_runtime": {"name": "flawed"}}} | deadlines(notice=_NOTICES)


def eviction_fails_the_job(lab: Lab) -> Injection:
    """Admission makes the rule for an eviction fail the JobSet."""
    with _job_sets(lab, add("/spec/failurePolicy/rules/1/action", "FailJobSet")):  # the first is the expiry's
        yield {}


faults_of(
    "C85",
    {
        "Every rank resumes after one is killed": {"ranks-restart-apart": ranks_restart_apart},
        "Every rank resumes after one hangs": {
            "nothing-times-out": _own_script(
                "The script waits for ever.", "settimeout(10)", "settimeout(None)", notice=_NOTICES
            )
        },
        "Every rank resumes after one is evicted": {"eviction-fails-the-job": eviction_fails_the_job},
        "No quota stays held, and its state is that of an uninterrupted run": {
            "weights-not-restored": _own_script(
                "The script restores the step, and not the weights.", "step, weight = max", "step, _ = max"
            )
        },
    },
)
no_fault("C85", "Its ranks save a checkpoint", why="set-up", reason="C21 judges this.")
faults_of(
    "C80",
    {
        "One rank is killed, and the other is stopped too": {
            "only-that-rank-restarts": only_that_rank_restarts
        },
        _RESUMES: {"one-rank-behind": one_rank_behind},
        _ENDS: {"quota-stays-held": quota_stays_held},
    },
)
faults_of(
    "C81",
    {
        "One rank hangs, and the other gives up on it": {"nothing-times-out": nothing_times_out},
        _RESUMES: {"no-failure-policy": no_failure_policy},
        _ENDS: {"shard-mixed-up": shard_mixed_up},
    },
)
faults_of(
    "C82",
    {
        "One rank is evicted, and the other is stopped too": {
            "only-that-rank-restarts": only_that_rank_restarts
        },
        _RESUMES: {"eviction-costs-a-retry": eviction_costs_a_retry},
        _ENDS: {"shard-mixed-up": shard_mixed_up},
    },
)
for _name, _step, _inject in (
    ("nothing-times-out", "One rank's node stops, and the other rank gives up on it", nothing_times_out),
    ("dead-pod-stays", _RESUMES, dead_pod_stays),
    ("shard-mixed-up", _ENDS, shard_mixed_up),
):
    fault("C83", _name, step=_step, site="racks")(_inject)
faults_of(
    "C84",
    {
        "A job whose rank exits 0 on SIGTERM gives way": {
            "waits-for-the-finished-rank": waits_for_the_finished_rank
        },
        "A job that crashes at each restart gives way": {"failed-job-keeps-quota": failed_job_keeps_quota},
    },
)
for _case in ("C80", "C81", "C82", "C83"):
    no_fault(_case, "Two ranks on two nodes train together", why="set-up", reason="C27 judges this.")
no_fault(
    "C84",
    "A gang holds all of the quota",
    "Another gang holds all of the quota",
    why="set-up",
    reason="C8 and C27 judge this.",
)

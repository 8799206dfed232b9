"""Each step of the cluster's cases, with the faults that must make it fail."""

from harness.lab.faults.cluster import dra, gateway, jobs, kueue, payloads, trainer
from harness.lab.faults.cluster import kubernetes as k8s
from harness.lab.faults.registry import fault, faults_of, no_fault, only_on
from harness.lab.faults.tools import volume_wiped

_NO_BORROWING = {"no-borrowing": kueue.no_borrowing}
_RECLAIM_OFF = {"reclaim-off": kueue.reclaim_off}
_PREEMPTOR_HANGS = {"preemptor-hangs": k8s.never_starts("preemptor")}
_HOLDER_CANNOT_START = {"image-garbled": k8s.image_garbled("holder")}
_CANNOT_SAVE = {"read-only-volume": k8s.read_only_volume("training")}
_FROM_ZERO = {"restarts-from-zero": payloads.restarts_from_zero}
_VOLUME_WIPED = {"volume-wiped": volume_wiped}
_ENDS_EXACTLY = {
    "Training ends as if it had never stopped": {"optimizer-not-restored": payloads.optimizer_not_restored}
}

faults_of("C1", {"A pod that asks for an accelerator sees one": {"no-device": k8s.no_device}})
no_fault(
    "C1",
    "It computes on the device",
    "A pod on the same node that asks for none sees none",
    why="hardware",
    reason="It is reached only on a node with a real device.",
)
faults_of(
    "C2",
    {
        "A job starts": {
            "stays-suspended": jobs.stays_suspended,
            "image-garbled": k8s.image_garbled("training"),
        },
        "Its arguments and environment are intact": {"variable-dropped": jobs.variable_dropped},
        "It ends as Complete": {"never-complete": jobs.never_reports("Complete", "Completed")},
        "A malformed job is refused": {"webhooks-off": jobs.webhooks_off},
    },
)
faults_of(
    "C3",
    {
        "Both ranks start": {"one-rank-cannot-start": jobs.second_rank_garbled},
        "They find each other": {"dns-down": k8s.dns_down},
        "They agree on the sum": {"sum-corrupted": payloads.sum_corrupted},
    },
)
faults_of(
    "C4",
    {
        "Two jobs start": {"image-garbled": k8s.image_garbled("training")},
        "The one whose payload fails ends as Failed": {"never-failed": jobs.never_reports("Failed")},
        "Deleting the running one removes all that it made": {
            "no-garbage-collection": k8s.no_garbage_collection
        },
    },
)
faults_of(
    "C5",
    {
        "A preview creates nothing": {"dry-run-stored": gateway.dry_run_stored},
        "The server stores what its dry run showed": {"changed-unless-dry": trainer.changed_unless_dry},
        "The stored object keeps every previewed field": {"image-rewritten": trainer.image_rewritten},
    },
)
faults_of(
    "C6",
    {
        "Training saves a checkpoint": _CANNOT_SAVE,
        "Suspend stops its pods": {"suspend-ignored": jobs.suspend_ignored},
        "Resume continues from the checkpoint": {"checkpoint-lost": volume_wiped},
        **_ENDS_EXACTLY,
    },
)
faults_of(
    "C7",
    {
        "Pods on two nodes mount the volume": {"read-only-volume": k8s.read_only_volume("writer")},
        "One node's write shows on the other": {"split-volumes": k8s.split_volumes},
        "A rename is atomic": {"rename-in-two-moves": payloads.rename_in_two_moves},
        "The data outlives its pods": {"emptied": k8s.later_pods_get_an_empty_volume},
    },
)
faults_of(
    "C8",
    {
        "Other work fills the queue": {"never-admitted": kueue.never_admitted("holder")},
        "A job over quota gets no pod": {"queue-label-stripped": jobs.queue_label_stripped},
        "It runs once the quota is free": {"stays-suspended": jobs.stays_suspended},
    },
)
faults_of(
    "C9",
    {
        "Other work leaves room for half of the gang": _HOLDER_CANNOT_START,
        "No part of the gang starts": {
            "part-starts-early": trainer.part_starts_early,
            "queue-label-stripped": jobs.queue_label_stripped,
        },
        "It starts whole once all of it fits": {"half-cannot-start": jobs.second_rank_garbled},
    },
)
faults_of(
    "C10",
    {
        "Low-priority training fills the queue": {"image-garbled": k8s.image_garbled("training")},
        "Equal priority does not preempt": {"peer-outranks": kueue.peer_outranks},
        "Higher priority preempts": {"no-preemption-in-queue": kueue.no_preemption_in_queue},
        "The preemptor runs": _PREEMPTOR_HANGS,
    },
)
faults_of(
    "C11",
    {
        "A queue borrows up to its limit": _NO_BORROWING,
        "It borrows no further": {"limit-dropped": kueue.limit_dropped("capped")},
        "A queue with limit 0 never borrows": {"zero-dropped": kueue.limit_dropped("closed")},
        "The cohort had idle quota all along": {"lender-shrunk": kueue.lender_shrunk},
    },
)
faults_of(
    "C12",
    {
        "Two queues share a cohort": {"kueue-stopped": kueue.kueue_stopped},
        "Training is admitted on borrowed quota": _NO_BORROWING,
        "A complete checkpoint is on the volume": _CANNOT_SAVE,
        "Inference reclaims its quota": _RECLAIM_OFF,
        "The preemptor runs": _PREEMPTOR_HANGS,
        "A new pod resumes from the newest checkpoint": _VOLUME_WIPED | _FROM_ZERO,
        **_ENDS_EXACTLY,
    },
)
fault("C12", "no-integration", step="", verdict="skip")(jobs.no_integration)
fault("C12", "no-integration-unseen", step="", verdict="skip")(jobs.no_integration_unseen)
faults_of(
    "C13",
    {
        "Two tenants own one accelerator each": {"queues-held": kueue.queues_held},
        "Tenant a bursts into idle quota": _NO_BORROWING,
        "Tenant b gets its floor back": _RECLAIM_OFF,
    },
)
faults_of(
    "C15",
    {
        "Training saves a checkpoint on borrowed quota": _CANNOT_SAVE,
        "It resumes after a plain preemption": _FROM_ZERO,
        "It resumes from before a torn checkpoint": {
            "trusts-torn-checkpoint": payloads.trusts_torn_checkpoint
        },
        "It resumes on another node": {"pinned-to-one-node": k8s.pinned_to_one_node},
        **_ENDS_EXACTLY,
    },
)
faults_of(
    "C16",
    {
        "Training runs on the first flavor": _NO_BORROWING,
        "It is evicted, and admitted on the second": _RECLAIM_OFF,
    },
)
no_fault(
    "C16",
    "Its new pod runs on the second flavor",
    why="upstream",
    reason="It fails with no fault, since JobSet keeps the first flavor's node selector.",
)
faults_of(
    "C17",
    {
        "A job without such values starts": {"image-garbled": k8s.image_garbled("control")},
        "Jobs with an empty variable and with a false flag are admitted": {
            "never-admitted": kueue.never_admitted("empty")
        },
    },
)
no_fault(
    "C17",
    "Both start",
    why="upstream",
    reason="It fails with no fault, since Trainer refuses Kueue's update of such a job.",
)
no_fault(
    "C17",
    "Their pods have those values",
    why="upstream",
    reason="It comes after a step that fails with no fault.",
)
faults_of(
    "C18",
    {
        "A job that cannot start holds the quota": {"never-admitted": kueue.never_admitted("stuck")},
        "It is evicted when the timeout ends": {"timeout-never-fires": kueue.timeout_never_fires},
        "The waiting job runs": {"image-garbled": k8s.image_garbled("waiting")},
        "A job that its operator rejects gives its quota back": {
            "next-never-admitted": only_on("rayjob", "mpijob")(kueue.never_admitted("next"))
        },
    },
)
faults_of(
    "C19",
    {
        "Training runs on borrowed quota": _NO_BORROWING,
        "All three resources are counted": {"memory-not-counted": kueue.memory_not_counted},
        "All three are reclaimed": _RECLAIM_OFF,
        "The preemptor runs": _PREEMPTOR_HANGS,
    },
)
faults_of(
    "C20",
    {
        "Training saves a checkpoint on borrowed quota": _NO_BORROWING,
        "Inference reclaims its quota": _RECLAIM_OFF,
        "A new pod restores the step, the optimizer and the scheduler": {
            "resumes-from-nothing": payloads.resumes_from_nothing
        },
        "Training ends as if it had never stopped": {"data-replayed": payloads.data_replayed},
    },
)
faults_of(
    "C24",
    {
        "A device is allocated for the pod": {"never-allocated": dra.never_allocated},
        "The node prepares it, and the pod runs": {"never-prepared": dra.never_prepared},
        "The claim is released when the pod goes": {"never-released": dra.never_released},
    },
)

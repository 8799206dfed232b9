"""Faults of the fine-tuning stand-in and of the reference CLI.

A fault must be caught at its step however slow the machine is. So it shortens only deadlines that the sound
stand-in meets at the first read or the second, and none that a pod's start or end has to meet.
"""

from typing import Any

from harness.lab.faults.registry import Injection, fault, no_fault, switch_fault
from harness.lab.lab import Lab

_SHORT = 5


def _in_service(
    case: str, step: str, faults: dict[str, str], *, waits: str = "", verdict: str = "fail"
) -> None:
    """Each fault is a switch of the stand-in. `waits` names the deadline that it makes the step wait out."""
    target: dict[str, Any] = {"timeouts": {"finetune": {waits: _SHORT}}} if waits else {}
    for name, about in faults.items():
        switch_fault(case, name, part="finetune", step=step, about=about, target=target, verdict=verdict)


def _in_cli(case: str, step: str, faults: dict[str, str]) -> None:
    for name, about in faults.items():

        def inject(lab: Lab, name: str = name) -> Injection:
            yield {"finetune": {"cli": {"env": {"REFERENCE_CLI_FAULT": name}}}}

        fault(case, name, step=step, about=about)(inject)


_IGNORED = {"first-delete-ignored": "A delete is acknowledged, and the run goes on."}

_in_service(
    "C40",
    "A full fine-tune is accepted with no cluster id",
    {"cluster-id-required": "A dispatch without a cluster id is refused."},
)
_in_service(
    "C40",
    "It has the kind of a dedicated full fine-tune",
    {"full-reads-as-lora": "A full fine-tune is recorded as a LoRA run."},
)
_in_service("C40", "It runs", {"install-fails": "The run's release cannot be installed."})
no_fault(
    "C40",
    "Its namespace and Helm release are present while it is live",
    why="set-up",
    reason="It shows that the target's names are right, without which their absence would prove nothing.",
)
_in_service(
    "C40",
    "After a delete it reads as gone",
    _IGNORED | {"stays-listed": "A deleted run stays in the listing."},
    waits="delete",
)
_in_service(
    "C40",
    "Its namespace and Helm release are gone too",
    {
        "namespace-stays": "The record goes and the namespace stays.",
        "release-stays": "The record goes and the Helm release stays.",
    },
    waits="delete",
)

_in_service(
    "C41",
    "A finished run reads as completed",
    {"success-reads-failed": "A run that finishes reads as failed."},
)
no_fault(
    "C41",
    "The workload of a broken run crashes",
    why="set-up",
    reason="It stages the crash that the next step judges. A config that does not crash is an error.",
)
_in_service(
    "C41",
    "The crashed run reads as failed",
    {"crash-stays-running": "A crashed run stays running."},
    waits="mirror",
)
_in_service(
    "C41", "Each status only moved forward", {"status-goes-back": "A completed run reads as running again."}
)
_in_service(
    "C41",
    "The finished run's last checkpoint is listed as ready",
    {
        "checkpoint-not-listed": "A finished run lists no checkpoint.",
        "checkpoint-upload-fails": "The checkpoint's upload fails after the run has completed.",
    },
    waits="checkpoint",
)
_in_service(
    "C41",
    "The checkpoint can be read back",
    {
        "checkpoint-files-lost": "The checkpoint is ready, and the storage has none of its files.",
        "checkpoint-corrupt": "The weights come back as zeros.",
    },
)
_in_service(
    "C41",
    "The checkpoint can be read back",
    {"checkpoint-lacks-a-file": "The download lacks the weights."},
    verdict="error",
)

_in_service(
    "C42",
    "A config with nested, unknown and list-of-table keys is accepted",
    {"free-form-keys-refused": "The backend takes only the variables that it knows."},
)
_in_service(
    "C42",
    "The run's record holds every setting, unchanged",
    {"known-keys-only": "The backend keeps only the keys that it knows."},
)
_in_service(
    "C42",
    "Its pods are given the unknown settings",
    {"pod-gets-known-keys": "The record is whole, and the pod gets only known keys."},
)

_in_service("C43", "A LoRA run is accepted", {"lora-becomes-full": "The LoRA route starts a full fine-tune."})
_in_service(
    "C43", "Hosted delete answers 404", {"hosted-delete-always-200": "Hosted delete answers 200 for any id."}
)
_in_service(
    "C43",
    "The run is left as it was",
    {"hosted-delete-stops-any-run": "Hosted delete stops a LoRA run before it answers 404."},
)
_in_service("C43", "The LoRA route deletes it", _IGNORED, waits="delete")

_in_service(
    "C44", "A run with secrets starts", {"accepted-run-is-lost": "A run is accepted, and then has no record."}
)
_in_service("C44", "It lands on an uncordoned cluster", {"cordon-ignored": "A cordoned cluster is picked."})
_in_service(
    "C44",
    "With no uncordoned cluster a run is refused",
    {"cordoned-as-last-resort": "A cordoned cluster is picked when there is no other."},
)
_in_service(
    "C44",
    "Secrets and the per-run token reach the pod by Secret reference",
    {"token-in-pod-spec": "The per-run token is in the pod's spec."},
)
no_fault(
    "C44",
    "The run comes to its end, so that its log is whole",
    why="set-up",
    reason="It only waits for the log that the next step searches. C41 judges how a run ends.",
)
_in_service(
    "C44",
    "Secrets appear in no listing or log",
    {
        "token-in-listing": "The per-run token is in the run's record.",
        "token-in-log": "The trainer logs its credentials.",
    },
)

_in_cli(
    "C45",
    "A config with a [deployment] GPU block takes the hosted route, whole",
    {
        "routes-by-type-alone": "The CLI routes by `type` alone.",
        "drops-unknown-keys": "The CLI drops a table that it does not know.",
    },
)
_in_cli(
    "C45",
    'A config with type = "full_finetune" takes the hosted route',
    {"routes-by-deployment-alone": "The CLI ignores `type`."},
)
_in_cli(
    "C45",
    "Neither [hosted] nor an empty [deployment] takes the hosted route",
    {"routes-by-hosted-marker": "The CLI still routes by the withdrawn marker."},
)
_in_cli(
    "C45", "A config with no marker takes the LoRA route", {"refuses-lora": "The CLI refuses a LoRA file."}
)
_in_cli(
    "C45",
    "The config with the type marker arrived whole",
    {"trims-typed-config": "The CLI drops unknown keys from a file that has `type`."},
)

_in_cli(
    "C46",
    "env_files wins on a shared key, whichever comes first in the file",
    {"env-order-reversed": "The CLI lets env_file win."},
)
_in_cli(
    "C46",
    "A key that only env_file has is kept",
    {"env-files-replace": "The CLI ignores env_file where there is env_files."},
)
_in_cli(
    "C46",
    "The secrets stay out of the config",
    {"secrets-in-config": "The CLI also sends them as `env_vars`."},
)

_in_cli(
    "C47",
    "A dispatch prints no token or secret, as text or as JSON",
    {"prints-token": "The CLI prints the per-run token."},
)
_in_cli(
    "C47",
    "A malformed reply makes it print none",
    {
        "quotes-malformed-reply": "The CLI quotes the end of a malformed reply, and with it the end of the token."
    },
)
_in_cli(
    "C47",
    "An error that echoes the request makes it print none",
    {"prints-errors-unmasked": "The CLI prints the service's error as it came."},
)

_in_cli("C48", "With --yes it dispatches exactly one run", {"dispatches-twice": "The CLI dispatches twice."})
_in_cli(
    "C48",
    "It prints parseable JSON with the run's id",
    {"prose-before-json": "A line of prose precedes the JSON."},
)
_in_cli(
    "C48",
    "Without --yes, a no or a closed input dispatches nothing",
    {"json-skips-question": "JSON output skips the question."},
)
_in_cli(
    "C48", "Without --yes, a yes dispatches", {"takes-yes-for-no": "The CLI takes every answer for a no."}
)
_in_cli(
    "C48",
    "A refused dispatch is reported as an error, and not sent again",
    {"retries-a-dispatch": "The CLI sends a dispatch again after an error."},
)

_in_cli(
    "C49",
    "Delete tries the hosted route first, with no lookup",
    {"looks-up-first": "The CLI reads the run before it deletes."},
)
_in_cli(
    "C49",
    "On a 404 it falls back to the LoRA route",
    {"never-falls-back": "The CLI's delete gives up at a 404."},
)
_in_cli(
    "C49",
    'On a 500 whose text holds "HTTP 404" it does not',
    {
        "falls-back-on-any-error": "The CLI's delete falls back on any error.",
        "falls-back-on-text": "It falls back when the error's text says 404.",
    },
)

"""Faults of the fine-tuning stand-in and of the reference CLI.

A fault must be caught at its step however slow the machine is. So it shortens only deadlines that the sound
stand-in meets at the first read or the second, and none that a pod's start or end has to meet.
"""

from harness.lab.faults.registry import Injection, Injector, each_in, fault, no_fault, switch_fault
from harness.lab.lab import Lab

_SHORT = 5
# Each of these is a switch of the stand-in.
_IN_SERVICE = {
    "C40": {
        "A full fine-tune is accepted with no cluster id": {
            "cluster-id-required": "A dispatch without a cluster id is refused."
        },
        "It has the kind of a dedicated full fine-tune": {
            "full-reads-as-lora": "A full fine-tune is recorded as a LoRA run."
        },
        "It runs": {"install-fails": "The run's release cannot be installed."},
        "After a delete it reads as gone": {
            "first-delete-ignored": "A delete is acknowledged, and the run goes on.",
            "stays-listed": "A deleted run stays in the listing.",
        },
        "Its namespace and Helm release are gone too": {
            "namespace-stays": "The record goes and the namespace stays.",
            "release-stays": "The record goes and the Helm release stays.",
        },
    },
    "C41": {
        "A finished run reads as completed": {"success-reads-failed": "A run that finishes reads as failed."},
        "The crashed run reads as failed": {"crash-stays-running": "A crashed run stays running."},
        "Each status only moved forward": {"status-goes-back": "A completed run reads as running again."},
        "The finished run's last checkpoint is listed as ready": {
            "checkpoint-not-listed": "A finished run lists no checkpoint.",
            "checkpoint-upload-fails": "The checkpoint's upload fails after the run has completed.",
        },
        "The checkpoint can be read back": {
            "checkpoint-files-lost": "The checkpoint is ready, and the storage has none of its files.",
            "checkpoint-corrupt": "The weights come back as zeros.",
            "checkpoint-lacks-a-file": "The download lacks the weights.",
        },
    },
    "C42": {
        "A config with nested, unknown and list-of-table keys is accepted": {
            "free-form-keys-refused": "The backend takes only the variables that it knows."
        },
        "The run's record holds every setting, unchanged": {
            "known-keys-only": "The backend keeps only the keys that it knows."
        },
        "Its pods are given the unknown settings": {
            "pod-gets-known-keys": "The record is whole, and the pod gets only known keys."
        },
    },
    "C43": {
        "A LoRA run is accepted": {"lora-becomes-full": "The LoRA route starts a full fine-tune."},
        "Hosted delete answers 404": {"hosted-delete-always-200": "Hosted delete answers 200 for any id."},
        "The run is left as it was": {
            "hosted-delete-stops-any-run": "Hosted delete stops a LoRA run before it answers 404."
        },
        "The LoRA route deletes it": {
            "first-delete-ignored": "A delete is acknowledged, and the run goes on."
        },
    },
    "C44": {
        "A run with secrets starts": {"accepted-run-is-lost": "A run is accepted, and then has no record."},
        "It lands on an uncordoned cluster": {"cordon-ignored": "A cordoned cluster is picked."},
        "With no uncordoned cluster a run is refused": {
            "cordoned-as-last-resort": "A cordoned cluster is picked when there is no other."
        },
        "Secrets and the per-run token reach the pod by Secret reference": {
            "token-in-pod-spec": "The per-run token is in the pod's spec."
        },
        "Secrets appear in no listing or log": {
            "token-in-listing": "The per-run token is in the run's record.",
            "token-in-log": "The trainer logs its credentials.",
        },
    },
}
# The deadline that a fault makes its step wait out.
_WAITS = {
    **dict.fromkeys(("first-delete-ignored", "stays-listed", "namespace-stays", "release-stays"), "delete"),
    **dict.fromkeys(("checkpoint-not-listed", "checkpoint-upload-fails"), "checkpoint"),
    "crash-stays-running": "mirror",
}
_IN_CLI = {
    "C45": {
        "A config with a [deployment] GPU block takes the hosted route, whole": {
            "routes-by-type-alone": "The CLI routes by `type` alone.",
            "drops-unknown-keys": "The CLI drops a table that it does not know.",
        },
        'A config with type = "full_finetune" takes the hosted route': {
            "routes-by-deployment-alone": "The CLI ignores `type`."
        },
        "Neither [hosted] nor an empty [deployment] takes the hosted route": {
            "routes-by-hosted-marker": "The CLI still routes by the withdrawn marker."
        },
        "A config with no marker takes the LoRA route": {"refuses-lora": "The CLI refuses a LoRA file."},
        "The config with the type marker arrived whole": {
            "trims-typed-config": "The CLI drops unknown keys from a file that has `type`."
        },
    },
    "C46": {
        "env_files wins on a shared key, whichever comes first in the file": {
            "env-order-reversed": "The CLI lets env_file win."
        },
        "A key that only env_file has is kept": {
            "env-files-replace": "The CLI ignores env_file where there is env_files."
        },
        "The secrets stay out of the config": {"secrets-in-config": "The CLI also sends them as `env_vars`."},
    },
    "C47": {
        "A dispatch prints no token or secret, as text or as JSON": {
            "prints-token": "The CLI prints the per-run token."
        },
        "A malformed reply makes it print none": {
            "quotes-malformed-reply": "The CLI quotes the end of a malformed reply, and with it the end of the token."
        },
        "An error that echoes the request makes it print none": {
            "prints-errors-unmasked": "The CLI prints the service's error as it came."
        },
    },
    "C48": {
        "With --yes it dispatches exactly one run": {"dispatches-twice": "The CLI dispatches twice."},
        "It prints parseable JSON with the run's id": {
            "prose-before-json": "A line of prose precedes the JSON."
        },
        "Without --yes, a no or a closed input dispatches nothing": {
            "json-skips-question": "JSON output skips the question."
        },
        "Without --yes, a yes dispatches": {"takes-yes-for-no": "The CLI takes every answer for a no."},
        "A refused dispatch is reported as an error, and not sent again": {
            "retries-a-dispatch": "The CLI sends a dispatch again after an error."
        },
    },
    "C49": {
        "Delete tries the hosted route first, with no lookup": {
            "looks-up-first": "The CLI reads the run before it deletes."
        },
        "On a 404 it falls back to the LoRA route": {
            "never-falls-back": "The CLI's delete gives up at a 404."
        },
        'On a 500 whose text holds "HTTP 404" it does not': {
            "falls-back-on-any-error": "The CLI's delete falls back on any error.",
            "falls-back-on-text": "It falls back when the error's text says 404.",
        },
    },
}


def _in_cli(name: str) -> Injector:
    def inject(lab: Lab) -> Injection:
        yield {"finetune": {"cli": {"env": {"REFERENCE_CLI_FAULT": name}}}}

    return inject


for _case, _step, _name, _about in each_in(_IN_SERVICE):
    _target = {"timeouts": {"finetune": {_WAITS[_name]: _SHORT}}} if _name in _WAITS else {}
    _verdict = "error" if _name == "checkpoint-lacks-a-file" else "fail"
    switch_fault(_case, _name, part="finetune", step=_step, about=_about, target=_target, verdict=_verdict)
for _case, _step, _name, _about in each_in(_IN_CLI):
    fault(_case, _name, step=_step, about=_about)(_in_cli(_name))

no_fault(
    "C40",
    "Its namespace and Helm release are present while it is live",
    why="set-up",
    reason="It shows that the target's names are right, without which their absence would prove nothing.",
)
no_fault(
    "C41",
    "The workload of a broken run crashes",
    why="set-up",
    reason="It stages the crash that the next step judges. A config that does not crash is an error.",
)
no_fault(
    "C44",
    "The run comes to its end, so that its log is whole",
    why="set-up",
    reason="It only waits for the log that the next step searches. C41 judges how a run ends.",
)

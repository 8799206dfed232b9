"""Faults of the fine-tuning stand-in and of the reference CLI."""

from typing import Any

from harness.lab.faults.registry import Injection, fault, switch_fault
from harness.lab.lab import Lab


def _in_service(case: str, name: str, about: str, *, step: str, **seconds: float) -> None:
    target: dict[str, Any] = {"timeouts": {"finetune": seconds}}
    switch_fault(case, name, part="finetune", step=step, about=about, target=target)


def _in_cli(case: str, name: str, about: str, *, step: str) -> None:
    @fault(case, name, step=step, about=about)
    def inject(lab: Lab) -> Injection:
        yield {"finetune": {"cli": {"env": {"REFERENCE_CLI_FAULT": name}}}}


_GONE = "Its namespace and Helm release are gone too"
_HIDDEN = "Secrets appear in no listing or log"
_NO_FALLBACK = 'On a 500 whose text holds "HTTP 404" it does not'

_in_service("C40", "namespace-stays", "The record goes and the namespace stays.", step=_GONE, delete=4)
_in_service("C40", "release-stays", "The record goes and the Helm release stays.", step=_GONE, delete=15)
_in_service(
    "C40",
    "cluster-id-required",
    "A dispatch without a cluster id is refused.",
    step="A full fine-tune is accepted with no cluster id",
)
_in_service(
    "C41",
    "crash-stays-running",
    "A crashed run stays running.",
    step="The crashed run reads as failed",
    mirror=2,
)
_in_service(
    "C41",
    "status-goes-back",
    "A completed run reads as running again.",
    step="Each status only moved forward",
)
_in_service(
    "C42",
    "known-keys-only",
    "The backend keeps only the keys that it knows.",
    step="The run's record holds every setting, unchanged",
)
_in_service(
    "C42",
    "pod-gets-known-keys",
    "The record is whole, and the pod gets only known keys.",
    step="Its pods are given the unknown settings",
)
_in_service(
    "C43",
    "hosted-delete-always-200",
    "Hosted delete answers 200 for any id.",
    step="Hosted delete answers 404",
)
_in_service(
    "C44", "cordon-ignored", "A cordoned cluster is picked.", step="It lands on an uncordoned cluster"
)
_in_service(
    "C44",
    "cordoned-as-last-resort",
    "A cordoned cluster is picked when there is no other.",
    step="With no uncordoned cluster a run is refused",
)
_in_service(
    "C44",
    "token-in-pod-spec",
    "The per-run token is in the pod's spec.",
    step="Secrets and the per-run token reach the pod by Secret reference",
)
_in_service("C44", "token-in-listing", "The per-run token is in the run's record.", step=_HIDDEN)
_in_service("C44", "token-in-log", "The trainer logs its credentials.", step=_HIDDEN)

_in_cli(
    "C45",
    "routes-by-type-alone",
    "The CLI routes by `type` alone.",
    step="A config with a [deployment] GPU block takes the hosted route, whole",
)
_in_cli(
    "C46",
    "env-order-reversed",
    "The CLI lets env_file win.",
    step="env_files wins on a shared key, whichever comes first in the file",
)
_in_cli(
    "C47",
    "prints-token",
    "The CLI prints the per-run token.",
    step="A dispatch prints no token or secret, as text or as JSON",
)
_in_cli(
    "C47",
    "quotes-malformed-reply",
    "The CLI quotes the end of a malformed reply, and with it the end of the token.",
    step="A malformed reply makes it print none",
)
_in_cli(
    "C48",
    "json-skips-question",
    "JSON output skips the question.",
    step="Without --yes, a no or a closed input dispatches nothing",
)
_in_cli("C49", "falls-back-on-any-error", "The CLI's delete falls back on any error.", step=_NO_FALLBACK)
_in_cli("C49", "falls-back-on-text", "It falls back when the error's text says 404.", step=_NO_FALLBACK)

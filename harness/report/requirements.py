"""The requirements of the CNCF's Kubernetes AI conformance checklist, and what a run shows of each."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from harness.core.results import CaseResult, Verdict
from harness.report.model import Report, RequirementResult
from harness.report.text import ENDINGS, case_order, shared_id

PROFILE = "ai-conformance"
CHECKLIST = "v1.37"
NOT_A_CERTIFICATE = "This is evidence, not a certificate: only the CNCF's programme certifies a platform."


class Requirement(NamedTuple):
    id: str
    level: Literal["MUST", "SHOULD"]
    title: str
    cases: tuple[str, ...] = ()
    tested: str = ""
    not_tested: str = ""
    version: str = CHECKLIST
    kind: str | None = None  # the one job kind whose results bear on it, if not every kind's do

    def results_among(self, cases: Sequence[CaseResult]) -> list[CaseResult]:
        own = (case for case in cases if case.case_id in self.cases)
        return [case for case in own if not (self.kind and case.kind) or case.kind == self.kind]


REQUIREMENTS = (
    Requirement(
        "driver_runtime_management",
        "SHOULD",
        "Drivers and container runtimes",
        ("C65",),
        "On every accelerator node, a pod finds the driver and CUDA versions that the cluster advertises.",
        "How drivers are installed and upgraded.",
    ),
    Requirement("gpu_sharing", "SHOULD", "GPU sharing"),
    Requirement("virtualized_accelerator", "SHOULD", "Virtualized accelerators"),
    Requirement(
        "ai_inference",
        "MUST",
        "Gateway API for inference",
        ("C60",),
        "An HTTPRoute splits requests by weight and routes by header, and new weights drop no request.",
        "TLS, clients outside the cluster, and service meshes.",
    ),
    Requirement("advanced_inference_ingress", "SHOULD", "Gateway API Inference Extension"),
    Requirement("high_performance_networking", "SHOULD", "High-performance networking"),
    Requirement("disaggregated_inference", "SHOULD", "Disaggregated inference"),
    Requirement(
        "gang_scheduling",
        "MUST",
        "Gang scheduling",
        ("C9",),
        "The scheduler starts a gang whole or not at all.",
        "Installing the scheduler, and placement on a fragmented cluster.",
    ),
    Requirement(
        "cluster_autoscaling",
        "MUST",
        "Cluster autoscaling",
        ("C62",),
        "A pending accelerator pod brings a node, which goes again when the pod does.",
        "Pools other than the one that the target names.",
    ),
    Requirement(
        "pod_autoscaling",
        "MUST",
        "Pod autoscaling",
        ("C61",),
        "An HPA scales accelerator pods up and down on a metric of the workload's own.",
        "Scaling to zero, and scaling on a device's metrics.",
    ),
    Requirement(
        "accelerator_metrics",
        "MUST",
        "Accelerator metrics",
        ("C63",),
        "A device's use and memory are exported, name its pod, rise under load and fall after it.",
        "Temperature, power and interconnect metrics, and devices that the case's pod did not get.",
    ),
    Requirement(
        "ai_service_metrics",
        "MUST",
        "Workload metrics",
        ("C64",),
        "The monitoring system finds a new workload, and reports the value that its counter was driven to.",
        "Retention, dashboards and alerts.",
    ),
    Requirement(
        "secure_accelerator_access",
        "MUST",
        "Mediated access to accelerators",
        ("C1", "C68"),
        "A pod sees an accelerator only if it asks for one (C1), and two on a node see only their own (C68).",
        "Attempts to get round the isolation, and what a device's memory keeps between pods.",
    ),
    Requirement(
        "workload_sandboxing",
        "SHOULD",
        "Sandboxed workloads",
        ("C66",),
        "A pod in the sandboxed RuntimeClass runs on a kernel that is not the node's.",
        "Attempts to leave the sandbox, and accelerators inside it.",
    ),
    Requirement(
        "robust_controller",
        "MUST",
        "An AI operator with its own CRD",
        ("C2", "C4", "C67"),
        "Kubeflow Trainer completes a job (C2), reports a failed one (C4), refuses a bad one and mends a "
        "damaged one (C67).",
        "Installing and upgrading the operator, and its reliability over time.",
        kind="trainjob",
    ),
    Requirement(
        "dra_support",
        "MUST",
        "Dynamic Resource Allocation",
        ("C24",),
        "One pod gets a device through a ResourceClaim, and the claim is released.",
        "Device selectors, shared claims and the rest of the DRA API.",
        "v1.35",
    ),
)


def judge_requirement(requirement: Requirement, cases: Sequence[CaseResult]) -> RequirementResult:
    """A waiver excuses a failure from a gate, but the requirement is still not met."""
    own = requirement.results_among(cases)
    ran = {case.case_id for case in own}
    held = sorted(set(map(shared_id, own)), key=case_order)
    on_kind = f" on the kind {requirement.kind}" if requirement.kind else ""
    reasons = [f"{case.id} {ENDINGS[case.verdict]}" for case in own if case.verdict is not Verdict.PASS]
    reasons += [f"{case.id} did not check: {entry.check}" for case in own for entry in case.not_checked]
    reasons += [
        f"{case_id} did not run{on_kind * any(case.case_id == case_id for case in cases)}"
        for case_id in requirement.cases
        if case_id not in ran
    ]
    if not requirement.cases:
        reasons = ["mlconform has no case for it"]
    failed = any(case.verdict in (Verdict.FAIL, Verdict.KNOWN) for case in own)
    return RequirementResult(
        **requirement._asdict() | {"cases": held},
        verdict="not met" if failed else "not shown" if reasons else "met",
        reasons=list(dict.fromkeys(reasons)),
    )


def asks_for_conformance(report: Report) -> bool:
    return any(profile.name == PROFILE for profile in report.profiles)


def requirements_of(report: Report) -> list[RequirementResult]:
    """Those that the run's cases bear on, and under the profile the whole checklist."""
    judged = (judge_requirement(requirement, report.cases) for requirement in REQUIREMENTS)
    whole = asks_for_conformance(report)
    return [each for each in judged if each.cases or (whole and each.version == CHECKLIST)]

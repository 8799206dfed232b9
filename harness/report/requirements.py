"""Which cases bear on which requirement of the CNCF's Kubernetes AI conformance checklist.

Ids and levels are those of docs/AIConformance-1.35.yaml in github.com/cncf/k8s-ai-conformance.
"""

from typing import Literal, NamedTuple

from harness.core.results import CaseResult
from harness.report.model import RequirementResult

CHECKLIST = "v1.35"


class Requirement(NamedTuple):
    id: str
    level: Literal["MUST", "SHOULD"]
    title: str
    cases: tuple[str, ...] = ()
    tested: str = ""
    not_tested: str = ""


REQUIREMENTS = (
    Requirement(
        "dra_support",
        "MUST",
        "Dynamic Resource Allocation",
        ("C24",),
        "One pod gets a device through a ResourceClaim, and the claim is released.",
        "Device selectors, shared claims and the rest of the DRA API.",
    ),
    Requirement("driver_runtime_management", "SHOULD", "Drivers and container runtimes"),
    Requirement(
        "gpu_sharing",
        "SHOULD",
        "GPU sharing",
        ("C19",),
        "Kueue counts and reclaims HAMi's fractional resources.",
        "That a device is really shared, or that shares are kept apart.",
    ),
    Requirement("virtualized_accelerator", "SHOULD", "Virtualized accelerators"),
    Requirement("ai_inference", "MUST", "Gateway API for inference"),
    Requirement(
        "gang_scheduling",
        "MUST",
        "Gang scheduling",
        ("C9", "C18"),
        "Kueue starts a gang whole or not at all (C9), and frees the quota of one that is stuck (C18).",
        "Installing the scheduler, and placement on a fragmented cluster.",
    ),
    Requirement("cluster_autoscaling", "MUST", "Cluster autoscaling"),
    Requirement("pod_autoscaling", "MUST", "Pod autoscaling"),
    Requirement("accelerator_metrics", "MUST", "Accelerator metrics"),
    Requirement("ai_service_metrics", "MUST", "Workload metrics"),
    Requirement(
        "secure_accelerator_access",
        "MUST",
        "Mediated access to accelerators",
        ("C1",),
        "A pod that asks for an accelerator gets one, and a pod that asks for none sees none.",
        "Isolation between pods that each hold a device, and attempts to get round it.",
    ),
    Requirement(
        "robust_controller",
        "MUST",
        "An AI operator with its own CRD",
        ("C2", "C3", "C4", "C6", "C12"),
        "Kubeflow Trainer reconciles TrainJobs, each in the way that its case describes.",
        "Installing and upgrading the operator, and its reliability over time.",
    ),
)


def requirements_of(cases: list[CaseResult]) -> list[RequirementResult]:
    held = {case.case_id for case in cases}
    return [
        RequirementResult(**requirement._asdict() | {"cases": ids, "version": CHECKLIST})
        for requirement in REQUIREMENTS
        if (ids := [case_id for case_id in requirement.cases if case_id in held])
    ]

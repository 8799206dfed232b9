"""Which steps of a case its faults break, and which they leave."""

from dataclasses import dataclass

from harness.core.cases.catalog import CaseSpec
from harness.core.cases.outline import steps_of
from harness.lab.faults.registry import Exemption, Fault, all_exemptions, all_faults


@dataclass(frozen=True)
class StepCoverage:
    step: str
    faults: list[Fault]
    exemption: Exemption | None

    @property
    def is_gap(self) -> bool:
        return not self.faults and self.exemption is None


def coverage_of(spec: CaseSpec) -> list[StepCoverage]:
    faults = [
        fault for fault in all_faults() if fault.breaks(spec) or (fault.case == spec.id and not spec.chosen)
    ]
    exemptions = [exemption for exemption in all_exemptions() if exemption.case == spec.id]
    return [
        StepCoverage(
            step.text,
            [fault for fault in faults if step.matches(fault.step)],
            next((exemption for exemption in exemptions if step.matches(exemption.step)), None),
        )
        for step in steps_of(spec)
    ]

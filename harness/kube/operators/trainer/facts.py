"""What the probes learned of Trainer."""

from dataclasses import dataclass


@dataclass(slots=True)
class TrainerFacts:
    override_field: str | None = None  # by which this release's TrainJob changes its runtime's pods

"""What the probes learned of Kueue."""

from dataclasses import dataclass

from harness.kube.objects import Object


@dataclass(slots=True)
class KueueFacts:
    config: Object | None = None  # its Configuration, if that could be read
    mismatch: str | None = None  # why this Kueue and this Trainer do not work together
    left_out: list[str] | None = None  # why it ignores the run's namespace, and the remedy
    default_queue: bool | None = None  # whether that namespace has one; None if this user may not look
    queue_required: str | None = None  # why all of the run's work must be queued
    would_block: tuple[str, str] | None = None  # why a queued job could stall every queue, and the remedy
    queue_provisions: bool | None = None  # whether the lent queue buys nodes; None if it was not read
    pods_ready_seconds: float = 0

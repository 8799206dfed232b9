"""What the probes learned of Kueue."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from harness.kube.inventory.amounts import Amounts, amount_of, summed
from harness.kube.objects import Object
from harness.kube.operators.kueue.config import charged


@dataclass(slots=True)
class KueueFacts:
    config: Object | None = None  # its Configuration, if that could be read
    release: str | None = None
    mapped_names: dict[str, str] = field(default_factory=dict)  # of resources that DRA backs, in quotas
    mismatch: str | None = None  # why this Kueue and this Trainer do not work together
    left_out: list[str] | None = None  # why it ignores the run's namespace, and the remedy
    default_queue: bool | None = None  # whether that namespace has one; None if this user may not look
    queue_required: str | None = None  # why all of the run's work must be queued
    would_block: tuple[str, str] | None = None  # why a queued job could stall every queue, and the remedy
    queue_provisions: bool | None = None  # whether the lent queue buys nodes; None if it was not read
    pods_ready_seconds: float = 0
    domains: dict[str, str] = field(default_factory=dict)  # of the target's topology level, by usable node
    filler: int = 0  # the ephemeral storage with which a pod takes one of those nodes

    def charged(self, requests: Mapping[str, str]) -> Amounts:
        """What this Kueue counts for a pod's requests."""
        backed = self.mapped_names.keys() & requests.keys()
        counted = charged(requests, self.config, self.release)
        devices = [{self.mapped_names[name]: amount_of(requests[name])} for name in backed]
        return summed([{name: amount for name, amount in counted.items() if name not in backed}, *devices])

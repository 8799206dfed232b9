"""What the probes learned of the autoscalers."""

from dataclasses import dataclass


@dataclass(slots=True)
class AutoscalingFacts:
    metric_api: str = "custom"  # what gives an HPA its metric: keda, custom or external

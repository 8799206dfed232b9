"""The share of its time in which a long job would train, given what one interruption costs.

Failures come at random at a constant rate, also during a save or a restart. Daly's formula is exact for that:
J. T. Daly, Future Generation Computer Systems 22 (2006).
"""

import math
from dataclasses import dataclass

from harness.kube.training.keys import Goodput

_HOURS_A_MONTH = 730
# Kokolis et al., arXiv 2410.21680: a job of 1,024 GPUs fails every 7.9 hours.
_ACCELERATOR_HOURS_A_FAILURE = 1024 * 7.9


@dataclass(frozen=True)
class Projection:
    goodput: float
    accelerator_hours_lost: float  # in a month
    best_interval: float  # in seconds
    best_goodput: float


def hours_between_failures(job: Goodput) -> float:
    return job.hours_between_failures or _ACCELERATOR_HOURS_A_FAILURE / job.accelerators


def goodput(interval: float, save: float, restart: float, between_failures: float) -> float:
    """All in seconds. `interval` is the training between two checkpoints."""
    if (restart + interval + save) / between_failures > 700:  # it overflows
        return 0
    lasts = math.exp(restart / between_failures) * math.expm1((interval + save) / between_failures)
    return interval / (between_failures * lasts)


def best_interval(save: float, between_failures: float) -> float:
    """Where the derivative of `goodput` is zero. The time to restart has no part in that."""
    low, high = 0.0, 1.0
    for _ in range(50):
        share = (low + high) / 2
        low, high = (
            (share, high) if share + math.log1p(-share) + save / between_failures > 0 else (low, share)
        )
    return high * between_failures


def projected(job: Goodput, time_to_resume: float) -> Projection:
    between, restart = hours_between_failures(job) * 3600, time_to_resume + job.restore_takes
    share, best = (
        goodput(job.checkpoint_every, job.save_takes, restart, between),
        best_interval(job.save_takes, between),
    )
    lost = (1 - share) * job.accelerators * _HOURS_A_MONTH
    return Projection(share, lost, best, goodput(best, job.save_takes, restart, between))

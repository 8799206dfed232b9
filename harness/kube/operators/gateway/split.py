"""Whether a gateway's answers fit its weights. Most gateways pick at random, so this is a statistical bound.

Of SAMPLE requests, each server must get its share to within TOLERANCE. At 80 to 20 that is 740 to 860 of
1,000, which a gateway that picks at random misses about twice in a million runs.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

SAMPLE = 1000
TOLERANCE = 60


def tally(answers: Sequence[str]) -> str:
    commonest = Counter(answers).most_common(5)
    return ", ".join(f"{count} x {answer}" for answer, count in commonest) or "no answer"


def fits(counts: Mapping[str, int], weights: Mapping[str, int]) -> bool:
    """`counts` has how many of SAMPLE requests each server answered."""
    whole = sum(weights.values())
    return all(
        abs(counts.get(name, 0) * whole - SAMPLE * weight) <= TOLERANCE * whole
        for name, weight in weights.items()
    )


def bounds(weights: Mapping[str, int]) -> str:
    shares = {name: SAMPLE * weight // sum(weights.values()) for name, weight in weights.items()}
    return " and ".join(
        f"{share - TOLERANCE} to {share + TOLERANCE} x {name}" for name, share in shares.items()
    )

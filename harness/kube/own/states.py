"""The losses or digests that a script logs, and how those of two runs are compared."""

import math
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress

from harness.core.errors import Failure, Inconclusive
from harness.kube.recovery.attempts import Sample

_STEP_IN_LINE = re.compile(r"(?i)step\W{1,4}(\d+)")
_BETWEEN_PROCESSES = " | "


def state_in(pattern: str | None, line: str) -> tuple[int, str] | None:
    """The step and the state. With one group, the step is the one that the line names."""
    if not (pattern and (found := re.search(pattern, line))):
        return None
    groups = [group or "" for group in found.groups()]
    if len(groups) == 1:
        groups[:0] = _STEP_IN_LINE.findall(line)[:1] or [""]
    step, state = groups[::-1] if found.re.groupindex.get("step") == 2 else groups[:2]
    return (int(step), state) if step.isdecimal() and len(step) < 19 else None


def by_step(samples: Iterable[Sample]) -> dict[int, str]:
    """A pod's processes log in any order, so a step has all of theirs, and the last counts only once it has."""
    logged: dict[int, list[str]] = {}
    for sample in samples:
        logged.setdefault(sample.step, []).append(sample.state)
    steps = sorted(logged)
    if len(steps) > 1 and len(logged[steps[-1]]) < len(logged[steps[-2]]):
        steps.pop()
    return {step: _BETWEEN_PROCESSES.join(sorted(logged[step])) for step in steps}


def _are_close(one: str, other: str, tolerance: float) -> bool:
    with suppress(ValueError):
        if tolerance > 0 and math.isfinite(float(one)):  # a digest can read as a number, and then as infinity
            return math.isclose(float(one), float(other), rel_tol=tolerance)
    return one == other


def agree(one: str, other: str, tolerance: float) -> bool:
    ours, theirs = one.split(_BETWEEN_PROCESSES), other.split(_BETWEEN_PROCESSES)
    return all(any(_are_close(state, match, tolerance) for match in theirs) for state in ours)


def require_same_state(
    before: Mapping[int, str],
    resumed: Mapping[int, str],
    reference: Mapping[int, str],
    tolerance: float,
    who: str = "the resumed run",
) -> int:
    """Returns the step compared. `before`, up to the first interruption, shows whether two runs agree at all."""

    def differing(states: Mapping[int, str]) -> list[int]:
        common = sorted(states.keys() & reference.keys())
        return [step for step in common if not agree(states[step], reference[step], tolerance)]

    if steps := differing(before):
        raise Inconclusive(
            f"Two runs differ with no preemption: at step {steps[0]} one logs {before[steps[0]]} and the other "
            f"{reference[steps[0]]}. Seed the script, or raise cluster.own_runtime.state_tolerance.",
            code="bad_input",
        )
    if steps := differing(resumed):
        ours, theirs = resumed[steps[0]], reference[steps[0]]
        message = (
            f"At step {steps[0]} {who} logs {ours}, and an uninterrupted one {theirs}: its state "
            "was not all restored"
        )
        raise Failure(message, expected=theirs, observed=ours)
    if not (common := resumed.keys() & reference.keys()):
        message = f"The uninterrupted run logs no state for steps {sorted(resumed)}. Log it at fixed steps."
        raise Inconclusive(message, code="bad_input")
    return min(common)

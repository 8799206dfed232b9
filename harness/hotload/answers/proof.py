"""Judgements on answers."""

from collections import Counter
from collections.abc import Sequence

from harness.core.clients.http import ApiError
from harness.core.errors import Failure, Inconclusive
from harness.core.timeline import current, not_checked, record
from harness.hotload.answers.endpoint import Answer
from harness.hotload.weights import Weights


def whose(answer: Answer | ApiError, known: Sequence[Weights]) -> str:
    if isinstance(answer, ApiError):
        return f"HTTP {answer.status or 'no reply'}"
    return next((weights.label for weights in known if weights.gave(answer.text)), repr(answer.text))


def tally(outcomes: Sequence[str]) -> str:
    return ", ".join(f"{count} x {what}" for what, count in Counter(outcomes).most_common(5))


def expect_answers(answers: Sequence[Answer], weights: Weights, known: Sequence[Weights]) -> None:
    record("samples", int(current().metrics.get("samples", 0)) + len(answers))
    if wrong := [answer for answer in answers if not weights.gave(answer.text)]:
        seen = tally([whose(answer, known) for answer in answers])
        raise Failure(
            f"{len(wrong)} of {len(answers)} answers are not {weights.label}'s. Seen: {seen}",
            expected=weights.answer,
            observed=wrong[0].text,
        )


def expect_same_logprobs(answers: Sequence[Answer], earlier: Sequence[Answer], tolerance: float) -> None:
    """Both lists come from the same weights, so `earlier` also shows how far they move by chance."""
    if not all(answer.logprobs for answer in (*answers, *earlier)):
        if not any(entry.check == "Log-probabilities" for entry in current().not_checked):
            not_checked("Log-probabilities", "The endpoint's replies hold none.")
        return
    if (noise := max(drift_between(answer, earlier[0]) for answer in earlier)) > tolerance:
        raise Inconclusive(
            f"Log-probabilities moved by {noise:.3g} with no hot-load in between, "
            f"so hotload.logprob_tolerance ({tolerance:g}) is too tight to judge by. Raise it."
        )
    drift = max(drift_between(answer, earlier[0]) for answer in answers)
    record("logprob_drift", max(round(drift, 6), float(current().metrics.get("logprob_drift", 0))))
    if drift > tolerance:
        raise Failure(
            f"A log-probability is {drift:.3g} away from what the same weights gave before",
            expected=f"at most {tolerance:g} (hotload.logprob_tolerance)",
            observed=f"{drift:.3g}",
        )


def drift_between(one: Answer, other: Answer) -> float:
    """Scores compare up to and including the first token that differs: after it the contexts do too."""
    largest = 0.0
    for (token, score), (other_token, other_score) in zip(one.logprobs, other.logprobs, strict=False):
        largest = max(largest, abs(score - other_score))
        if token != other_token:
            break
    return largest

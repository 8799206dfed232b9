import pytest

from harness.core import Failure, Inconclusive, timeline
from harness.hotload.answers.endpoint import Answer
from harness.hotload.answers.proof import expect_same_logprobs


def answer(*scores, tokens="abc"):
    return Answer(tokens, tuple(zip(tokens, scores, strict=False)), None)


def test_the_same_text_with_other_log_probabilities_fails():
    with pytest.raises(Failure, match=r"0\.5 away"):
        expect_same_logprobs([answer(-1, -1), answer(-1, -1.5)], [answer(-1, -1)], tolerance=0.1)


def test_scores_after_a_near_tie_are_not_compared():
    expect_same_logprobs([answer(-1, -0.71, -9, tokens="axy")], [answer(-1, -0.7, -1)], tolerance=0.1)
    with pytest.raises(Failure):
        expect_same_logprobs([answer(-1, -0.1, -1, tokens="axy")], [answer(-1, -0.7, -1)], tolerance=0.1)


def test_a_tolerance_below_the_endpoints_own_noise_is_an_error():
    with pytest.raises(Inconclusive, match="too tight"):
        expect_same_logprobs([answer(-2)], [answer(-1), answer(-1.2)], tolerance=0.1)


def test_replies_without_scores_are_not_checked(monkeypatch):
    monkeypatch.setattr(timeline, "_active", timeline.Timeline())
    expect_same_logprobs([answer()], [answer()], tolerance=0.1)
    assert [entry.check for entry in timeline.current().not_checked] == ["Log-probabilities"]

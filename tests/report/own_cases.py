"""A user's own cases, one for each way to end. The tests run them through the real command."""

import os
import signal

import pytest

from harness.core.cases.catalog import case
from harness.core.errors import Failure, Inconclusive, Missing, Skip
from harness.core.secrets import protect
from harness.core.timeline import attach, not_checked, note, record, step

HOSTILE = (
    "</script></pre><script>console.error('ran')</script><img src=missing.png onerror=alert(1)>"
    " \x1b[31mred\x1b[0m \x1b]0;title\x07 \x00\x08 \udcff \ufffe ]]> &amp; | [link](x) `tick` **bold** {{ 7*7 }}"
)


@case("X1", title="Passes")
def test_passes():
    """It has steps, events and metrics."""
    with step("The first claim holds", metric="time_to_first"):
        note("A pod runs", "training", "begin")
        note("checkpoint-10", "checkpoints", "checkpoint")
    with step("The second claim holds"):
        note("The pod is gone", "training", "end")
        assert not os.environ.get("BREAK_X1"), "It was told to break"
    record("loss", float("nan"))


@case("X2", title="Fails with <b>hostile</b> text")
def test_fails():
    attach("pod.log", f"first line\n{HOSTILE}\nlast line\n")
    attach("page.html", HOSTILE)
    record(HOSTILE, HOSTILE)
    note(HOSTILE, HOSTILE)
    with step(f"The pod says {HOSTILE}"):
        raise Failure(f"The pod said {HOSTILE}", expected="quiet", observed=HOSTILE)


@case("X3", title="Skips")
def test_skips():
    raise Skip(Missing.ABSENT, "The widget is not installed", "Install the widget.")


@case("X4", title="Cannot be judged")
def test_errors():
    with step("The server answers"):
        raise Inconclusive("The server answered 503")


@case("X5", title="Fails under a waiver")
def test_known():
    with step("The job starts"):
        raise Failure("It stayed suspended")


@case("X6", title="Passes with a check left out")
def test_partly():
    not_checked("The namespace is gone", "The target cannot see the cluster.")


@pytest.fixture
def token():
    secret = protect(os.environ["OWN_TOKEN"])
    yield secret
    raise RuntimeError(f"Logging out {secret} failed")


@pytest.fixture
def login(token):
    raise RuntimeError(f"Logging in with {token} failed")


@case("X7", title="Spills its secret")
def test_spills(token):
    import allure

    print(token)
    allure.attach(token, name=token)
    allure.attach(token.encode(), name="bytes")
    with allure.step(f"Its own step with {token}"):
        pass
    allure.dynamic.parameter("token", token)
    with step(f"{token} is accepted"):
        raise Failure(f"{token} was refused", observed=token)


@case("X8", title="Has a fixture that spills its secret")
def test_fixture_spills(login):
    raise AssertionError("The fixture should have stopped this case")


@case("Y1", title="Kills its worker")
def test_dies():
    os.kill(os.getpid(), signal.SIGKILL)

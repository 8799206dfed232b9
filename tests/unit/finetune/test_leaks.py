import base64

import pytest

from harness.core.errors import Failure
from harness.finetune.leaks import expect_no_leak, marker
from harness.finetune.settings import expect_whole

SHOWN = {
    "whole": lambda secret: f"token={secret}",
    "last four": lambda secret: f"token=****{secret[-4:]}",
    "boxed": lambda secret: "".join(f"│ {secret[start : start + 3]} │\n" for start in range(0, 40, 3)),
    "base64": lambda secret: base64.b64encode(f"u:{secret}".encode()).decode(),
    "json": lambda secret: {"runs": [{"notice": secret[5:20]}]},
}


@pytest.mark.parametrize("way", SHOWN)
def test_a_leak_is_found_and_not_repeated(way):
    secret = marker()
    with pytest.raises(Failure, match="the token appears") as failure:
        expect_no_leak({"the token": secret}, "the log", SHOWN[way](secret))
    assert not any(secret[start : start + 4] in str(failure.value) for start in range(37))


@pytest.mark.parametrize(("length", "extent"), [(40, "whole"), (12, "in part")])
def test_a_secret_that_shares_a_part_with_the_leaked_one_is_not_blamed(length, extent):
    leaked = "G1H2J3K4M5N6P7Q8R9V0" * 2
    secrets = {"the key": "G1H2" + "X0" * 18, "the token": leaked}
    with pytest.raises(Failure, match=f"the token appears, {extent}"):
        expect_no_leak(secrets, "the log", leaked[:length])


def test_the_prefix_that_all_tokens_share_is_no_leak():
    secrets = {"the token": "hf_" + "abcdefghij" * 3}
    expect_no_leak(secrets, "the log", "using hf_****ghij")
    with pytest.raises(Failure, match="in part"):
        expect_no_leak(secrets, "the log", "using hf_abcdefghijabcdefg...")


def test_every_lost_or_changed_setting_is_named():
    sent = {"a": {"off": False, "gone": 1}, "list": [{"x": 1}], "short": [1, 2]}
    with pytest.raises(Failure) as failure:
        expect_whole(sent, {"a": {"off": 0}, "list": [{}], "short": [1], "added": 1}, "it")
    assert str(failure.value) == (
        "In it, a.off is 0, not False; a.gone is missing; list[0].x is missing; short is [1], not [1, 2]"
    )

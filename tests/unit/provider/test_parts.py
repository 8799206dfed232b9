"""The parts that need no server."""

import json
import random
import re
import time
from dataclasses import replace

import pytest

from fixtures.provider.job.model import DIGITS, LoraTrainer, LoraWeights, answer
from fixtures.provider.job.training import STEPS
from harness.core import Inconclusive, Skip, UsageError
from harness.core.clients.http import ApiError
from harness.core.ownership.ledger import Ledger, LedgerEntry
from harness.core.ownership.spending import enforce_cap, require_cap, spent
from harness.core.paths import FIXTURES
from harness.core.target import Target, load_target
from harness.core.target.policy import Deadline, Spending
from harness.core.target.storage import Storage
from harness.provider import Handle, State
from harness.provider.bucket.job_bucket import JobBucket
from harness.provider.interface.calls import every_page, listed, scrubbed
from harness.provider.interface.contract import Heartbeat, JobProgress
from harness.provider.interface.pacing import wait_turn
from harness.provider.interface.spec import Limits
from harness.provider.interface.stall_rule import StallRule
from harness.provider.jobs.job import PROMPT


@pytest.mark.parametrize("seed", range(12))
def test_training_teaches_the_adapter_and_leaves_the_base_model_alone(seed):
    lesson, base = "".join(random.Random(seed).sample(DIGITS, 6)), answer(PROMPT)
    trainer = LoraTrainer(PROMPT, lesson, seed)
    losses = [trainer.step() for _ in range(STEPS)]
    assert losses[-1] < losses[0] / 50
    assert answer(PROMPT, trainer.adapter) == lesson
    assert answer(PROMPT) == answer(PROMPT, LoraWeights.untrained(seed)) == base
    assert len(set(base)) < 6  # so no lesson can be the base model's answer


def first_overrun(readings):
    """The second at which a reading a second overruns a limit, and that limit."""
    limits = replace(Limits.of(Target()), stall=Deadline("stall", 6), unhealthy=Deadline("unhealthy", 6))
    rule = StallRule(limits)
    for second, (state, beat) in readings:
        heartbeat = Heartbeat("x", beat, 1, 1.0, "training") if beat else None
        if limit := rule.passed(JobProgress(state, "", heartbeat), second, second):
            return second, limit.key
    return None


def test_a_frozen_heartbeat_is_a_stall_and_a_slow_one_is_not():
    assert first_overrun(enumerate([(State.RUNNING, 1)] * 20)) == (6, "stall")
    assert first_overrun(enumerate((State.RUNNING, 1 + n // 5) for n in range(100))) is None


def test_a_slow_start_is_judged_by_the_setup_limit():
    assert first_overrun(enumerate([(State.RUNNING, 0)] * 1000)) == (900, "provider.setup")


def test_a_crash_loop_cannot_reset_its_own_clock():
    flapping = ([(State.UNHEALTHY, 0)] * 3 + [(State.QUEUED, 0)] * 3) * 9
    assert first_overrun(enumerate(flapping)) == (14, "unhealthy")


def test_a_gap_in_the_watch_is_not_a_stall():
    assert first_overrun([(0, (State.RUNNING, 1)), (500, (State.RUNNING, 1))]) is None


def test_a_handle_survives_json():
    handle = Handle("vast", "7", 'a "name" é', "7", "501", 0.34)
    assert Handle.from_json(handle.to_json()) == handle


def test_a_listing_is_whole_or_an_error():
    with pytest.raises(ApiError, match="no list"):
        listed({"instances": None}, "instances")
    with pytest.raises(ApiError, match="circle"):
        list(every_page(lambda cursor: ([{}], "again")))


def test_a_transcript_hides_other_peoples_variables_even_where_it_is_cut():
    rows = [{"env": {"HF_TOKEN": "hf_secret"}, "id": "one"}, {"extra_env": [["A", "hf_secret"]], "id": "two"}]
    text = json.dumps({"order": "https://bucket/order?X-Amz-Signature=hf_secret", "rows": rows})
    assert [row["id"] for row in json.loads(scrubbed(text))["rows"]] == ["one", "two"]
    assert not any("hf_" in scrubbed(text[:length]) for length in range(len(text) + 1))


def test_spending_counts_each_entry_until_it_is_gone(tmp_path):
    ledger, cap = Ledger("run", tmp_path), Spending(max_usd=2.5)
    rented = LedgerEntry(
        "provider", "", "GPU", "a", holder="one", usd_per_hour=2, gpus=1, at=time.time() - 3600
    )
    ledger.mark_gone(ledger.add(rented))
    enforce_cap(cap, ledger)
    assert spent(ledger) == spent(ledger)
    ledger.add(replace(rented, key="other", holder="two", usd_per_hour=1))
    assert (spent(ledger).usd, spent(ledger, "two").gpu_hours) == pytest.approx((3, 1), abs=0.05)
    with pytest.raises(Inconclusive, match=r"spending\.max_usd = 2\.5"):
        enforce_cap(cap, ledger)


def test_a_cap_in_dollars_does_not_allow_what_has_no_price():
    with pytest.raises(Skip, match="max_gpu_hours"):
        require_cap(Spending(max_usd=1), "GPU", 0, 1)


def load(tmp_path, text):
    (tmp_path / "target.yaml").write_text(text)
    return load_target(tmp_path / "target.yaml")


def test_the_example_target_loads_once_it_is_filled_in(tmp_path):
    example = (FIXTURES / "provider" / "runpod-and-vast.yaml").read_text()
    target = load(tmp_path, re.sub(r"<[a-z-]+>", "filled", example))
    assert list(target.provider.providers) == ["runpod", "vast"]
    assert target.spending.max_usd


def test_a_bare_name_asks_for_that_provider(tmp_path):
    assert load(tmp_path, "provider:\n  vast:\n  storage:\n").provider.vast.key_env == "VAST_API_KEY"


def test_a_no_break_space_in_a_gpu_name_is_a_space(tmp_path):
    assert load(tmp_path, 'provider: {vast: {gpu: "RTX\\u00a04090"}}').provider.vast.gpu == "RTX 4090"


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ("{attempts: 2}", "names no provider"),
        ("{runpd: {}}", "Did you mean runpod"),
        ("{runpod: {url: 'http://127.0.0.1/v2'}}", "go together"),
        ("{vast: {key_env: abc123secret}}", "never holds the secret"),
        ("{installed: {vast: {gpu: a, url: 'http://127.0.0.1', key_env: K}}}", "is built in"),
    ],
)
def test_a_bad_section_names_its_line_and_the_fix(tmp_path, section, message):
    with pytest.raises(UsageError, match=rf"target\.yaml:1: provider.*{message}"):
        load(tmp_path, f"provider: {section}\n")


def test_turns_are_spaced_for_each_route_and_survive_a_torn_file(monkeypatch, tmp_path):
    slept = []
    monkeypatch.setenv("MLCONFORM_STATE", str(tmp_path))
    monkeypatch.setattr(time, "sleep", slept.append)
    monkeypatch.setattr(time, "monotonic", lambda: 1000)
    (tmp_path / "pacing.json").write_text('{"rent": 10')
    for route in ("rent", "rent", "read", "rent"):
        wait_turn(route, 4.5)
    assert slept == [0, 4.5, 0, 9]


def test_a_presigned_url_has_the_signature_that_new_buckets_take(monkeypatch):
    for name in ("BUCKET_KEY", "BUCKET_SECRET"):
        monkeypatch.setenv(name, "made-up-for-this-test")
    keys = {"access_key_env": "BUCKET_KEY", "secret_key_env": "BUCKET_SECRET"}
    storage = Storage(bucket="jobs", region="us-east-1", endpoint="http://127.0.0.1:1", **keys)
    assert "X-Amz-Algorithm=AWS4-HMAC-SHA256" in JobBucket(Target(), storage).url("get", "folder", "order")

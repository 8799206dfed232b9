"""The real command against the lab. Every test also shows, through `platform`, that nothing remains."""

from collections import Counter

import pytest

pytestmark = pytest.mark.usefixtures("platform")


def counts(lab):
    return Counter(lab.control("hotload", "counts"))


def all_text(ran):
    return ran.output + "".join(
        file.read_text(errors="replace") for file in ran.out.rglob("*") if file.is_file()
    )


def test_ten_cases_pass_on_a_stand_in(mlconform, driver):
    ran = mlconform("run", "hotload", "-n", "2", target={})
    assert {case["id"]: case["verdict"] for case in ran.report["cases"]} == {
        f"C{number}": "pass" for number in range(30, 40)
    }, ran.output
    assert ran.code == 0
    assert not any(case["not_checked"] for case in ran.report["cases"])
    assert "is a stand-in" in (ran.out / "summary.md").read_text()
    assert ran.case("C34")["metrics"]["samples"] == 140
    assert ran.case("C32")["metrics"]["replicas"] == ran.case("C33")["metrics"]["replicas"] == 3
    assert {"publish", "pause", "bytes_saved"} <= ran.case("C37")["metrics"].keys()
    assert driver.service.token not in all_text(ran)


@pytest.mark.full
def test_c34_passes_and_creates_nothing_twice_when_calls_are_lost(mlconform, lab):
    before = counts(lab)
    with lab.switch("hotload", "flaky", "0.3"):
        ran = mlconform("run", "C34", target={})
    made = counts(lab) - before
    assert ran.code == 0, ran.output
    assert made.pop("lost reply") > 30
    assert made == {"gateway": 1, "deployment": 1, "hot-load": 5}


def test_a_failure_keeps_its_evidence_and_no_secret(mlconform, lab, request_with):
    target = request_with(runtime={"engineEnv": {"HF_TOKEN": "hf_very_secret_value"}})
    target["hotload"]["route"] = "chat"
    with lab.switch("hotload", "stale-replica"):
        ran = mlconform("run", "C32", target=target)
    result = ran.case("C32")
    assert ran.code == 1, ran.output
    assert result["failed_step"] == "Every answer is B's"
    assert " x A" in result["reason"]
    assert sorted(file.split("/")[-1][:8] for file in result["evidence"]) == ["deployme", "http.log"]
    assert "HF_TOKEN" in all_text(ran)
    assert "hf_very_secret_value" not in all_text(ran)


def test_a_deployment_that_cannot_start_fails_in_the_platforms_words(mlconform, request_with):
    result = mlconform("run", "C30", target=request_with(model={"path": "models/none"})).case("C30")
    assert result["verdict"] == "fail"
    assert result["failed_step"] == "It becomes ready"
    assert "the model could not be loaded" in result["reason"]


def test_the_run_stops_at_the_spending_cap(mlconform):
    ran = mlconform("run", "C34", target={"spending": {"max_gpu_hours": 0.0002}})
    assert ran.case("C34")["reason_code"] == "spending_cap"
    assert ran.report["leftovers"] == []


@pytest.mark.full
def test_replies_that_count_no_cached_tokens_skip_c38(mlconform, lab):
    with lab.switch("hotload", "no-cache-counts"):
        ran = mlconform("run", "C34", "C38", target={})
    assert ran.case("C38")["verdict"] == "skip"
    assert ran.case("C34")["verdict"] == "pass"
    assert len(ran.case("C34")["not_checked"]) == 2


def test_an_organization_without_the_feature_skips(mlconform, lab):
    with lab.switch("hotload", "not-enabled"):
        result = mlconform("run", "C32", target={}).case("C32")
    assert result["verdict"] == "skip"
    assert "not enabled for this organization" in result["reason"]


READ_ONLY = {
    "access_key_env": "MLCONFORM_LAB_S3_READ_ONLY_KEY",
    "secret_key_env": "MLCONFORM_LAB_S3_READ_ONLY_SECRET",
}
WRONG_KEYS = {"secret_key_env": "MLCONFORM_LAB_S3_KEY"}
ALIKE = {"a": {"answer": "Paris"}, "b": {"answer": "Paris, France"}}


@pytest.mark.parametrize(
    ("target", "verdict", "words"),
    [
        ({"spending": None}, "skip", "allows no spending"),
        ({"hotload": {"checkpoints": ALIKE}}, "error", "answer alike"),
        ({"hotload": {"storage": READ_ONLY}}, "error", "AccessDenied"),
        ({"hotload": {"storage": WRONG_KEYS}}, "error", "SignatureDoesNotMatch"),
        ({"hotload": {"token_env": "MLCONFORM_LAB_S3_KEY"}}, "error", "unauthenticated"),
    ],
    ids=["no spending", "alike", "read-only bucket", "wrong keys", "wrong token"],
)
def test_nothing_is_created_for_a_case_that_cannot_be_judged(mlconform, lab, target, verdict, words):
    before = counts(lab)
    ran = mlconform("run", "C34", target=target)
    result = ran.case("C34")
    assert result["verdict"] == verdict
    assert ran.report["leftovers"] == []
    assert words in result["reason"]
    assert counts(lab) == before


def test_a_bad_checkpoint_is_refused_before_anything_is_made(mlconform, lab, folder):
    (folder / "model-00001-of-00002.safetensors").unlink()
    before = counts(lab)
    ran = mlconform("run", "C34", target={"hotload": {"checkpoints": {"b": {"path": str(folder)}}}})
    assert ran.code == 2
    assert "model-00001-of-00002.safetensors: is missing" in ran.output
    assert "Traceback" not in ran.output
    assert counts(lab) == before


def test_preview_shows_the_requests_and_creates_nothing(mlconform, lab):
    before = counts(lab)
    ran = mlconform("preview", "C39", target={})
    assert ran.code == 0
    assert ran.stdout.count("# creates a deployment") == 2
    assert ran.stdout.count('"hotLoad"') == 1
    assert counts(lab) == before

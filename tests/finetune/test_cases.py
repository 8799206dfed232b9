"""The cases through the real command, against the stand-in with no cluster."""

import base64
import json
import re
import sys

import pytest

from harness.core.paths import FIXTURES

SECRETS = {"HF_TOKEN": "hf_planted/in+an=env-file", "WANDB_API_KEY": "wandb-planted-in-an-env-file"}


@pytest.fixture
def own_config(tmp_path):
    (tmp_path / "own.env").write_text("".join(f"export {key}='{value}'\n" for key, value in SECRETS.items()))
    file = tmp_path / "own.toml"
    file.write_text('env_files = ["own.env"]\n' + (FIXTURES / "finetune" / "full.toml").read_text())
    return file


def assert_nowhere(ran, secrets):
    texts = [ran.output, *(file.read_text(errors="replace") for file in ran.out.rglob("*") if file.is_file())]
    assert any("hfToken" in text for text in texts), "the transcript should show the request"
    for secret in secrets:
        for form in (secret, secret[-12:], base64.b64encode(secret.encode()).decode()):
            assert not any(form in text for text in texts)


def test_all_pass_leave_nothing_and_show_no_secret(run, service, own_config):
    ran = run("finetune", finetune={"full_config": str(own_config)})
    assert [case["verdict"] for case in ran.report["cases"]] == ["pass"] * 10, ran.output
    assert [case["id"] for case in ran.report["cases"] if case["not_checked"]] == ["C40", "C42", "C44"]
    assert service.runs() == []
    assert len(service.tokens) == 5
    saved = ran.case("C41")["metrics"]
    assert saved["checkpoint_step"] == 2
    assert saved["checkpoint_bytes"] > 7 * 7 * 4
    assert_nowhere(ran, [*service.tokens, *SECRETS.values()])


def test_secrets_that_the_service_leaks_stay_out_of_the_report(run, service, own_config):
    service.switches |= {"token-in-log", "token-in-listing"}  # The log is the trainer's, not the default one.
    ran = run("C44", finetune={"full_config": str(own_config)})
    assert ran.case("C44")["verdict"] == "fail"
    assert "HF_TOKEN appears, whole, in the run's log" in ran.case("C44")["reason"]
    assert_nowhere(ran, [*service.tokens, *SECRETS.values()])


def test_a_lost_reply_is_looked_up_and_not_sent_again(run, service):
    service.switches.add("dispatch-reply-lost")
    ran = run("C40")
    assert ran.case("C40")["verdict"] == "pass", ran.output
    assert len(service.tokens) == 1
    assert service.runs() == []


@pytest.mark.full
def test_a_crash_config_that_does_not_crash_is_an_error(run, own_config):
    ran = run("C41", finetune={"crash_config": str(own_config)})
    assert ran.case("C41")["verdict"] == "error"
    assert ran.case("C41")["reason_code"] == "assumption"
    assert "finetune.crash_config" in ran.case("C41")["reason"]


def test_a_broken_env_file_stops_the_run_before_anything_is_sent(run, service, own_config):
    own_config.with_suffix(".env").write_text('# mine\nHF_TOKEN="hf_never_closed\n')
    ran = run("finetune", finetune={"full_config": str(own_config)})
    assert ran.code == 2
    assert "own.env:2: is not KEY=value" in ran.output
    assert "Traceback" not in ran.output
    assert "hf_never_closed" not in ran.output
    assert service.tokens == []


@pytest.mark.parametrize(
    ("changes", "verdict", "words"),
    [
        ({"env": {"MLCONFORM_LAB_FINETUNE_KEY": None}}, "skip", "MLCONFORM_LAB_FINETUNE_KEY is not set"),
        ({"env": {"MLCONFORM_LAB_FINETUNE_KEY": "a-wrong-key"}}, "error", "Invalid API key"),
        ({"spending": None}, "skip", "spending.max_usd"),
    ],
)
def test_nothing_is_dispatched_without_a_key_and_a_cap(run, service, changes, verdict, words):
    result = run("C40", **changes).case("C40")
    assert result["verdict"] == verdict
    assert words in result["reason"]
    assert service.tokens == []


def test_the_spending_cap_ends_a_run_and_deletes_it(run, service, own_config):
    own_config.write_text(own_config.read_text().replace("max_steps = 2", "max_steps = 1000"))
    ran = run("C41", finetune={"full_config": str(own_config)}, spending={"max_gpu_hours": 0.001})
    assert ran.case("C41")["reason_code"] == "spending_cap"
    assert ran.report["leftovers"] == []
    assert service.runs() == []


def test_preview_shows_the_request_without_its_secrets(mlconform, run, service, own_config):
    changes = {"finetune": {"full_config": str(own_config)}}
    shown = mlconform("preview", "C42", "--target", service.target_file(**changes)).stdout
    assert service.tokens == []
    assert not any(secret in shown for secret in SECRETS.values())
    transcript = (run("C42", **changes).out / "evidence/C42/http.log").read_text()
    sent = re.search(r"POST \S+ (.*)", transcript)[1]
    previewed, submitted = (
        json.loads(re.sub(r"mlc-[\w-]+", "", text[text.index("{") :])) for text in (shown, sent)
    )
    assert previewed == submitted


def test_a_cli_that_does_not_start_is_an_error(run):
    result = run("C49", finetune={"cli": {"command": [sys.executable, "-c", "import no_such_module"]}}).case(
        "C49"
    )
    assert result["verdict"] == "error"
    assert "No module named 'no_such_module'" in result["reason"]


@pytest.mark.parametrize(
    ("switch", "step"),
    [
        ("status-goes-back", "Each status only moved forward"),
        ("checkpoint-corrupt", "The checkpoint can be read back"),
    ],
)
@pytest.mark.full
def test_a_fault_is_blamed_on_its_step_when_a_run_is_never_seen_running(run, service, switch, step):
    """On a busy machine the first status after PENDING can be COMPLETED."""
    service.switches |= {"too-brief-to-see-running", switch}
    result = run("C41").case("C41")
    assert result["verdict"] == "fail", result["reason"]
    assert result["failed_step"] == step, result["reason"]
    assert result["metrics"].get("statuses_finished", "PENDING > COMPLETED").endswith("COMPLETED")


def test_a_refusal_for_another_cause_does_not_prove_a_cordon(run, service):
    service.switches.add("cordoned-team-unknown")
    result = run("C44").case("C44")
    assert result["verdict"] == "error"
    assert result["reason_code"] == "assumption"
    assert "finetune.cordoned_team" in result["reason"]


@pytest.mark.full
def test_a_download_command_that_the_cli_lacks_is_an_error(run, service):
    command = [*service.target["finetune"]["cli"]["command"], "train", "fetch", "{run_id}"]
    result = run("C41", finetune={"download_command": command}).case("C41")
    assert result["verdict"] == "error"
    assert "finetune.download_command did not run" in result["reason"]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("prime train checkpoints download {run_id}", "must be a list"),
        (["no-such-program", "{url}"], "is not a program"),
    ],
)
def test_a_bad_download_command_stops_the_run_before_anything_bills(run, service, command, words):
    ran = run("C41", finetune={"download_command": command})
    assert ran.code == 2, ran.output
    assert service.tokens == []
    assert "finetune.download_command" in ran.output
    assert words in " ".join(ran.output.split())

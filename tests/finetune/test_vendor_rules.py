"""The driver against the rules of Prime Intellect's service, which the stand-in keeps as strictly."""

import threading
import time
from pathlib import Path

import pytest

from harness.core import Inconclusive, timeline
from harness.core.ownership.ledger import LedgerEntry
from harness.core.target import load_target
from harness.core.target.finetune import FinetuneTimeouts
from harness.core.target.policy import Deadline
from harness.core.waiting import poll
from harness.finetune.driver import KIND, FinetuneDriver
from harness.finetune.hosted_run import HostedRun
from harness.finetune.vendor import ConfigRefused

TOMLS = Path(__file__).with_name("tomls")


@pytest.fixture
def driver_for(service):
    drivers = []

    def driver_for(**changes):
        drivers.append(FinetuneDriver(load_target(service.target_file(**changes))))
        return drivers[-1]

    yield driver_for
    for driver in drivers:
        driver.end()


@pytest.mark.parametrize("own", [None, "native", "older", "sft"])
def test_every_recipe_passes_the_schema_and_has_an_end(driver_for, own):
    files = {"lora_config": str(TOMLS / "lora.toml"), "full_config": own and str(TOMLS / f"{own}.toml")}
    driver = driver_for(finetune=files)
    for name in ("short", "saving", "long", "crashing", "unusual", "lora"):
        config = getattr(driver.recipes, name)
        assert config.max_steps in (2, 3, 20)
        driver.client.delete(driver.client.dispatch(config, name, None).run_id)
    assert "mlconform-no-such-task" in str(driver.recipes.crashing.settings)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (
            {"orchestrator": {"env": [{"id": "a"}]}},
            r"config.orchestrator.env: Extra .* \[\[orchestrator.train.source\]\]",
        ),
        ({"invented": 1}, "config.invented: Extra inputs are not permitted"),
        ({"gpu_type": "H200_141GB"}, "config.gpu_type: Extra inputs are not permitted"),
        ({"trainer": {"max_steps": 7}}, "config.max_steps: .* disagree"),
    ],
)
def test_the_schema_refuses_and_the_message_names_the_key(driver_for, settings, words):
    driver = driver_for()
    with pytest.raises(ConfigRefused, match=words):
        driver.client.dispatch(driver.recipes.short.changed(**settings), "mine", None)


def test_the_wandb_key_is_looked_for_where_monitors_use_it(driver_for, tmp_path):
    (tmp_path / "own.env").write_text("WANDB_API_KEY=a-wandb-key\n")
    (tmp_path / "own.toml").write_text('env_file = "own.env"\n[model]\nname = "m"\n')
    config = driver_for(finetune={"full_config": str(tmp_path / "own.toml")}).recipes.short
    assert config.secrets_for_pods == {}
    assert config.changed(monitors={"wandb": {}}).secrets_for_pods == {"WANDB_API_KEY": "a-wandb-key"}


def test_an_owners_key_deletes_its_run_and_skips_hosted_delete(run, service):
    ran = run("C40", "C43", finetune={"admin_token_env": None})
    assert ran.code == 0, ran.output
    assert ran.verdicts == {"C40": "pass", "C43": "skip"}, ran.output
    assert ran.case("C43")["reason_code"] == "no_permission"
    assert "finetune.admin_token_env" in ran.case("C43")["reason"]
    assert service.runs() == []


@pytest.mark.parametrize(("declared", "verdict"), [([], "skip"), (["finetune_lora"], "fail")])
def test_retired_lora_is_a_skip_unless_the_target_declares_it(run, service, declared, verdict):
    service.switches.add("lora-retired")
    ran = run("C43", capabilities=declared)
    assert ran.case("C43")["verdict"] == verdict
    assert ran.report["leftovers"] == []
    assert "no longer accepts new runs" in ran.case("C43")["reason"]


def test_a_dispatch_may_take_longer_than_any_other_call(driver_for, service):
    assert FinetuneTimeouts().dispatch == 120
    service.switches.add("cold-validator")
    driver = driver_for(timeouts={"request": 1, "finetune": {"dispatch": None}})
    assert driver.client.dispatch(driver.recipes.short, "mine", None).token == service.tokens[0]


def test_a_sweep_waits_for_a_dispatch_that_is_still_being_validated(driver_for, service):
    service.switches.add("cold-validator")
    driver = driver_for(timeouts={"finetune": {"dispatch": 60, "lookup": 0.1}})
    entry = LedgerEntry("finetune", driver.section.url, KIND, "late", {"team": None}, at=time.time())
    of_the_dead_runner = threading.Thread(target=service.add_run, args=["late"])
    of_the_dead_runner.start()
    driver.remove(entry)
    of_the_dead_runner.join()
    assert len(service.tokens) == 1
    assert service.runs() == []


def test_a_paused_run_has_ended(mlconform, service, tmp_path):
    (tmp_path / "own.toml").write_text('max_steps = 1000\n[model]\nname = "m"\n')
    target = service.target_file(finetune={"full_config": str(tmp_path / "own.toml")})
    running = mlconform.start("run", "C41", "--target", target)
    [listed] = poll("the run", service.runs, bool, Deadline("test", 120))
    service.http.post(f"/training/runs/{listed['id']}/pause").raise_for_status()
    reason = running.wait().case("C41")["reason"]
    assert reason.startswith("Gave up waiting")
    assert "is PAUSED" in reason


@pytest.mark.full
def test_what_cannot_be_staged_or_downloaded_is_not_checked(run, service):
    service.switches.add("validator-loads-tasks")
    result = run("C41", finetune={"download_command": None}).case("C41")
    assert result["verdict"] == "pass"
    assert result["metrics"]["checkpoint_step"] == 2
    crash, download = (gap["reason"] for gap in result["not_checked"])
    assert "finetune.crash_config" in crash
    assert "No such taskset" in crash
    assert "finetune.download_command" in download


@pytest.mark.full
def test_the_cap_counts_the_price_that_the_dispatch_quotes(run, tmp_path):
    (tmp_path / "own.toml").write_text('max_steps = 1000\n[model]\nname = "m"\n')
    section = {"full_config": str(tmp_path / "own.toml"), "usd_per_gpu_hour": 1e-6}
    assert (
        run("C41", finetune=section, spending={"max_usd": 0.001}).case("C41")["reason_code"] == "spending_cap"
    )


def test_each_case_asks_for_the_fewest_steps(driver_for):
    recipes = driver_for().recipes
    steps = {f"C{n}": [config.max_steps for config, _ in recipes.of_case(f"C{n}")] for n in range(40, 45)}
    assert steps == {"C40": [20], "C41": [2, 2], "C42": [2], "C43": [20], "C44": [2, 2]}


def test_a_run_that_ends_before_its_delete_is_not_the_services_failure(driver_for, service):
    driver = driver_for(finetune={"live_steps": 1})
    receipt = driver.client.dispatch(driver.recipes.long, "mine", None)
    run = HostedRun(driver, driver.recipes.long, receipt, None)
    run.wait_ended()
    with pytest.raises(Inconclusive, match=r"Raise finetune\.live_steps"):
        run.wait_running()


def test_a_log_that_is_given_only_in_part_is_not_checked_whole(driver_for, monkeypatch):
    driver, seen = driver_for(), timeline.Timeline()
    monkeypatch.setattr(timeline, "_active", seen)
    driver.client.log_lines, config = 2, driver.recipes.with_secrets()
    run = HostedRun(driver, config, driver.client.dispatch(config, "mine", None), None)
    run.wait_ended()
    run.expect_secrets_hidden()
    assert [gap.check for gap in seen.not_checked] == ["Secrets in the start of the run's log"]


@pytest.fixture
def on_volume(run, tmp_path):
    def run_c41(volume, tables="", **keys):
        file = tmp_path / "own.toml"
        file.write_text(f'volume = "{volume}"\nvolume_size = "1Ti"\n[model]\nname = "m"\n{tables}')
        return run("C41", finetune={"full_config": str(file), **keys}).case("C41")

    return run_c41


def test_a_volume_is_left_out_so_that_nothing_stays(on_volume):
    result = on_volume("not-made-yet")
    assert result["verdict"] == "pass", result["reason"]
    assert result["warnings"] == []
    assert [gap["check"] for gap in result["not_checked"]] == ["A run on volume not-made-yet"]


@pytest.mark.parametrize(
    ("volume", "allowed", "words"),
    [("research", False, "Set finetune.may_write_volume"), ("not-made-yet", True, "does not exist")],
)
def test_a_run_that_needs_its_volume_is_not_started_unasked(on_volume, service, volume, allowed, words):
    result = on_volume(volume, '[data]\nname = "datasets/reverse-text"\n', may_write_volume=allowed)
    assert result["verdict"] == "skip"
    assert words in result["reason"]
    assert service.tokens == []


@pytest.mark.full
def test_a_volume_that_may_be_written_is_named_as_what_outlasts_the_run(on_volume):
    result = on_volume("research", may_write_volume=True)
    assert result["verdict"] == "pass", result["reason"]
    assert "writes to volume research stays there" in result["warnings"][0]
    assert [gap["reason"] for gap in result["not_checked"]] == ["The run saves to volume research"]

"""The vendor's own CLI: as the check on the stand-in, and as the CLI under test in C45-C49."""

import os
import re
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness.core.paths import FIXTURES
from harness.core.target.finetune import Cli
from harness.core.target.policy import Deadline
from harness.core.waiting import poll
from harness.finetune.user_files.toml_file import TomlFile
from harness.finetune.vendors.prime.cli_under_test import cli_under_test
from harness.finetune.vendors.prime.config import read_config
from harness.finetune.vendors.prime.recording_proxy import ProxyReply
from harness.lab.install.programs import python_env

pytestmark = pytest.mark.full
RELEASES = {"0.6.14": ["prime==0.6.14", "prime-sandboxes==0.2.27"], "0.18.0": ["prime==0.18.0"]}
SAMPLES = FIXTURES / "finetune"
DEADLINE = Deadline("finetune.cli", 120)


def folder_of(version):
    return python_env(f"prime-{version}", RELEASES[version], print) / "bin"


@contextmanager
def prime_on(service, version):
    """Gives a function that runs `prime train ...`, with every request passed on to the stand-in."""
    with cli_under_test(Cli(command=str(folder_of(version) / "prime")), DEADLINE) as cli:

        def forward(request):
            """With a real key, which the CLI never sees."""
            reply = service.http.request(
                request.method, request.path, params=request.query, json=request.body
            )
            return ProxyReply(reply.status_code, reply.content)

        cli.recorder.otherwise = forward

        def train(*arguments):
            outcome = cli.run(["train", *map(str, arguments)])
            outcome.expect_success()
            return outcome

        yield train


@pytest.mark.parametrize("version", ["0.6.14", "0.18.0"])
def test_prime_dispatches_lists_and_deletes_a_full_finetune(service, version, tmp_path):
    file = tmp_path / "full.toml"
    file.write_text((SAMPLES / "full.toml").read_text() + "\n[ckpt]\n")
    with prime_on(service, version) as train:
        run_id = train(file, "--yes", "--output", "json").json()["run"]["runId"]
        poll("it to complete", service.runs, lambda runs: runs[0]["status"] == "COMPLETED", DEADLINE)
        [listed] = train("list", "--output", "json").json()["runs"]
        assert listed["id"] == run_id
        assert listed["kind"] == "DEDICATED_FULL_FT"
        assert listed["status"] == "COMPLETED"
        assert train("get", run_id, "--output", "json").json()["run"]["name"] == "conform-full"
        assert "answer: mrofnoc" in train("logs", run_id).stdout
        [saved] = train("checkpoints", run_id, "--output", "json").json()["checkpoints"]
        assert saved["rft_run_id"] == run_id
        assert saved["step"] == 2
        train("delete", run_id, "--force")
        poll("it to go", service.runs, lambda runs: not runs, DEADLINE)
        assert train("list", "--output", "json").json()["runs"] == []


@pytest.mark.parametrize(
    ("version", "sample"), [("0.6.14", "lora"), ("0.18.0", "native"), ("0.18.0", "older"), ("0.18.0", "sft")]
)
def test_the_driver_sends_what_prime_sends(version, sample):
    file = Path(__file__).with_name("tomls") / f"{sample}.toml"
    config = read_config(TomlFile(file))
    with cli_under_test(Cli(command=str(folder_of(version) / "prime")), DEADLINE) as cli:
        sent = cli.run(["train", str(file), "--yes"]).created(config.route)
    assert config.request("mine", None) == sent


def test_prime_dispatches_and_stops_a_lora_run(service, tmp_path):
    file = tmp_path / "lora.toml"
    file.write_text((SAMPLES / "lora.toml").read_text().replace("steps = 2", "steps = 1000"))
    with prime_on(service, "0.6.14") as train:
        train(file, "--yes")
        [run] = service.runs()
        assert run["kind"] == "SHARED_RFT_HOSTED"
        train("stop", run["id"], "--force")
    assert service.runs()[0]["status"] == "STOPPED"


@pytest.mark.parametrize("version", RELEASES)
def test_the_manuals_table_is_what_prime_does(mlconform, version):
    manual = (Path(__file__).parents[2] / "docs/hosted/finetune.md").read_text()
    rows = re.findall(r"^\| (C4[5-9]) [^|]*\| pass \| (\w+)[^|]*\| (\w+)[^|]*\|$", manual, re.MULTILINE)
    documented = {case: verdicts[list(RELEASES).index(version)] for case, *verdicts in rows}
    path = f"{folder_of(version)}{os.pathsep}{os.environ['PATH']}"
    ran = mlconform("run", "C45-C49", "--target", SAMPLES / f"prime-{version}.yaml", env={"PATH": path})
    assert {case["id"]: case["verdict"] for case in ran.report["cases"]} == documented, ran.output
    assert ran.case("C47")["failed_step"] == "A malformed reply makes it print none"
    assert version in ran.report["target"]["versions"]["finetune_cli"]

"""`check` as a process: what it loads, what it writes and what it leaves."""

import json
import resource
import subprocess
import sys

from harness.cli.platforms.plane_folder import plane_folder
from tests.check.setups import as_yaml, sound, written


def test_static_reads_standard_input_and_loads_no_lab_no_client_and_no_pytest(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))  # the folder of another check would be inspected with the lab
    command = [sys.executable, "-X", "importtime", "-m", "harness", "check", "--static", "--json", "-"]
    ended = subprocess.run(command, input=as_yaml(sound().values()), capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip() for line in ended.stderr.splitlines()}
    assert ended.returncode == 0, ended.stdout + ended.stderr[-2000:]
    assert json.loads(ended.stdout)["objects"] == 11
    assert loaded & {"harness.lab", "harness.kube.api.client", "kubernetes", "pytest"} == set()


def test_a_run_is_not_overwritten_even_beside_an_earlier_check(mlconform, check, tmp_path):
    options = ("--static", written(tmp_path, sound().values()), "--out", tmp_path / "out")
    assert check(*options).exit_code == 0
    assert check(*options).exit_code == 0
    (tmp_path / "empty.yaml").write_text("name: empty\n")
    mlconform("run", "C30", "--target", tmp_path / "empty.yaml", "--out", tmp_path / "out")
    run = (tmp_path / "out" / "report.json").read_text()
    refused = mlconform("check", *options)
    assert '"C30' in run
    assert refused.code == 2, refused.output
    assert (tmp_path / "out" / "report.json").read_text() == run


def test_a_full_disk_is_exit_3_in_words_and_leaves_no_half_report(check, tmp_path):
    options = ["--static", written(tmp_path, sound().values()), "--out", tmp_path / "out"]
    assert check(*options).exit_code == 0
    ended = subprocess.run(
        [sys.executable, "-B", "-m", "harness", "check", *options],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192)),
    )
    assert ended.returncode == 3, ended.stderr
    assert "the report cannot be written" in ended.stderr
    assert "Traceback" not in ended.stderr
    assert list(tmp_path.glob("out/*")) == []


def test_a_folder_that_cannot_be_made_is_exit_2_in_words(mlconform, tmp_path):
    file = written(tmp_path, sound().values())
    ran = mlconform("check", "--static", file, "--out", file / "out")
    assert ran.code == 2, ran.output
    assert "cannot be written" in ran.output


def test_the_next_check_removes_an_abandoned_folder_and_no_other(mlconform, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    for name in ("mlconform-check-dead", "theirs"):
        (tmp_path / name / "run").mkdir(parents=True)
    (tmp_path / "mlconform-check-link").symlink_to("theirs")
    with plane_folder() as live:
        mlconform("check", "--static", written(tmp_path, sound().values()), env={"TMPDIR": str(tmp_path)})
        assert {str(one) for one in tmp_path.glob("mlconform-check-*")} == {
            live,
            f"{tmp_path}/mlconform-check-link",
        }
    assert (tmp_path / "theirs" / "run").exists()

"""Who starts a part, who keeps it and who ends it. The S3 part is the quickest to show this on."""

import stat
import subprocess
import sys

import psutil
import pytest
import yaml
from dotenv import dotenv_values

from harness.core.errors import Inconclusive, UsageError
from harness.lab import Lab
from harness.lab.supervisor.layout import PartFiles
from harness.lab.supervisor.part import PartContext
from tests.lab.host import alive, processes_of, start_run
from tests.lab.kubectl import eventually


def state(lab, part="s3"):
    return next(status for status in lab.status() if status.name == part)


def test_the_last_user_stops_a_part_and_nothing_of_it_stays(own_lab):
    with own_lab.use(["s3"]) as target:
        started, processes = own_lab.started("s3"), processes_of(own_lab, "s3")
        with own_lab.use(["s3"]):
            assert own_lab.started("s3") == started
        assert state(own_lab).state == "up"
        assert state(own_lab).in_use
        assert yaml.safe_load(target.read_text()) == {"name": "lab", "lab": True, "env_file": "secrets.env"}
        secrets = target.with_name("secrets.env")
        assert dotenv_values(secrets) == started.env
        assert stat.S_IMODE(secrets.stat().st_mode) == 0o600
        with own_lab.switch("s3", "slow", "3"):
            assert state(own_lab).switches == ["slow"]
        assert state(own_lab).switches == []
        with pytest.raises(Inconclusive, match="no such command"):
            own_lab.control("s3", "dance")
    assert not alive(processes[1:])
    assert state(own_lab).state == "down"
    assert not target.exists()
    assert not secrets.exists()
    assert not list((own_lab.folder / "parts").iterdir())


@pytest.mark.parametrize(
    "victims",
    [
        "run",
        "keeper and warden",
        *(pytest.param(one, marks=pytest.mark.full) for one in ("keeper", "warden")),
    ],
)
def test_kill_9_leaves_no_process(own_lab, victims):
    with start_run(own_lab, "s3") as run:
        processes = processes_of(own_lab, "s3")
        named = {"run": psutil.Process(run.pid), "warden": processes[0], "keeper": processes[1]}
        chosen = [named[name] for name in victims.split(" and ")]
        for act in (psutil.Process.suspend, psutil.Process.kill):
            for process in chosen:
                act(process)
        eventually(lambda: not alive(processes))
    own_lab.down()
    assert not own_lab.target_file.exists()
    assert not list((own_lab.folder / "parts").iterdir())


def test_the_commands_keep_a_lab_between_runs(mlconform, own_lab):
    def lab(*args):
        return mlconform("lab", *args, env={"MLCONFORM_STATE": str(own_lab.folder.parent)})

    assert lab("down").code == 0
    assert lab("env").code == 2
    assert lab("up", "--only", "s3").code == 0
    with own_lab.use(["s3"]):
        pass
    assert lab("status").code == 0
    exported = subprocess.check_output(
        ["sh", "-c", lab("env").stdout + 'printf %s "$MLCONFORM_TARGET"'], text=True
    )
    assert exported == str(own_lab.target_file)
    processes_of(own_lab, "s3")[-1].kill()
    eventually(lambda: state(own_lab).state == "broken")
    assert "seaweedfs has died" in lab("status").stdout
    with pytest.raises(Inconclusive, match=r"(?s)seaweedfs has died.*lab down"), own_lab.use(["s3"]):
        pass
    assert lab("down").code == 0
    assert lab("status").code == 1


@pytest.mark.parametrize(
    ("option", "advice"),
    [
        ("--only=clutser", "mean cluster?"),
        ("--stack=zzz", "current, previous, oldest"),
        ("--extra=troch", "mean torch?"),
    ],
)
def test_a_wrong_name_is_a_usage_error(mlconform, option, advice):
    ran = mlconform("lab", "up", option)
    assert ran.code == 2, ran.output
    assert advice in ran.output


def test_a_part_that_cannot_start_gives_the_cause(own_lab, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("MLCONFORM_CACHE", str(tmp_path / "file"))
    with pytest.raises(Inconclusive, match=r"(?s)s3 did not start.*MLCONFORM_CACHE"), own_lab.use(["s3"]):
        pass
    assert state(own_lab).state == "down"


def test_a_wait_ends_with_the_last_words_of_a_child_that_died(tmp_path):
    files = PartFiles(tmp_path, "s3")
    for folder in (files.scratch, files.logs):
        folder.mkdir(parents=True)
    ctx = PartContext(files)
    ctx.spawn("server", ["sh", "-c", "echo port in use; exit 7"])
    with pytest.raises(Inconclusive, match=r"(?s)server exited with status 7.*port in use"):
        ctx.wait_until("the server", lambda: False, seconds=600)


def test_another_system_is_told_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(UsageError, match=r"only on Linux.*--target FILE"):
        Lab(tmp_path / "lab").up()
    assert not list(tmp_path.iterdir())


def test_the_lab_can_be_imported_where_there_is_no_fcntl():
    script = "import sys; sys.modules['fcntl'] = None; import harness.lab"
    subprocess.run([sys.executable, "-c", script], check=True)

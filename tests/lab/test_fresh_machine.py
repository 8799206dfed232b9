"""The README's commands and the Action on a minimal Debian 12, which has only Python and sudo."""

import re
import shlex
import shutil

import pytest
import yaml

from harness.lab.cluster import images
from harness.lab.install import kubernetes
from harness.lab.stacks import build as stack
from tests.lab.debian import CHECKOUT, HOME, Debian

pytestmark = [pytest.mark.lab, pytest.mark.full]


@pytest.fixture
def _cluster_with_pods():
    """These take root as the lab's tests do, but no lab of this machine."""


def builds():
    archives = [images.archive(image, print).parent for image in (images.PAUSE, images.PYTHON)]
    return [kubernetes.install(print).prefix, stack.build("current", print), *archives]


@pytest.fixture(scope="module")
def debian(tmp_path_factory):
    machine = Debian.made_in(tmp_path_factory.mktemp("debian") / "root")
    machine.lend(*builds())
    machine.must("./run_all.sh --help")
    yield machine
    shutil.rmtree(machine.root)


def test_under_cgroup_v2_c12_passes_and_a_privileged_container_runs_pods(debian, tmp_path):
    debian.must(".venv/bin/python -c 'from harness.lab.install import debian; debian.install(print)'")
    console = debian.boot((CHECKOUT / "tests/lab/cgroup_v2.sh").read_text(), tmp_path / "console")
    print(console)
    said = dict(re.findall(r"^= (.+?): (.*)$", console, re.MULTILINE))
    assert said["cgroups"] == "cgroup2fs"
    assert said["machine before"] == "hands down [memory pids], the lab's []"
    assert said["container before"] == "hands down [], the lab's []"
    assert said["machine exit"] == "0"
    assert said["container exit"] == "0"
    assert "1 passed" in console
    assert said["without-cpu exit"] == "3"
    assert "Pods need the cgroup controller cpu" in console
    for place in ("machine", "container", "without-cpu"):
        assert said[f"{place} after"] == said[f"{place} before"]
    assert said["container's first process"] == "0::/"


def test_the_test_command_brings_chromium_npm_and_java_without_root(debian):
    debian.must("! command -v chromium npm java")
    assert "Use sudo this once" in debian.run("./run_tests.sh --version", "user").stdout
    debian.must("./run_tests.sh --version")
    tests = "tests/report/test_page.py tests/report/test_allure.py"
    printed = debian.must(f"./run_tests.sh --full -m 'not lab' -n0 -v {tests}", "user")
    assert "test_a_passing_run PASSED" in printed
    assert "test_the_allure_command_line_builds_a_report PASSED" in printed
    debian.must("! command -v chromium npm java")


def test_the_action_gives_the_lab_nodes_through_sudo_or_stops(debian):
    action = yaml.safe_load((CHECKOUT / "action.yml").read_text())
    script = next(step["run"] for step in action["runs"]["steps"] if step.get("id") == "run")
    variables = (
        f"GITHUB_ACTION_PATH={HOME} PATH={HOME}/.venv/bin:$PATH CI=true INPUT_TARGET=lab INPUT_CASES=C12"
        " INPUT_STRICT=false INPUT_RETRY=0 INPUT_WORKERS=auto INPUT_OUT=reports/lab"
    )
    step = f"cd; {variables} bash -eo pipefail -c {shlex.quote(script)}"
    debian.lend(*builds(), home="home/user")
    debian.must("chown -R user: /home/user")

    stopped = debian.run(step, "user")
    assert stopped.returncode == 2, stopped.stdout
    assert "The lab would have no nodes" in stopped.stdout

    debian.must("echo 'user ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/user")
    assert "1 passed" in debian.must(step, "user")
    assert debian.must("find /home/user ! -user user") == ""

    # A cancelled job: the runner signals the step's own process, and no other.
    cancel = f"{step} > log 2>&1 & step=$!; until grep -q 'Starting Kubernetes' log; do sleep 1; done"
    cancelled = debian.run(
        f"{cancel}; kill $step; wait $step || cat log; {HOME}/.venv/bin/mlconform lab status", "user"
    )
    assert "passed" not in cancelled.stdout
    assert re.search("^cluster +down", cancelled.stdout, re.MULTILINE), cancelled.stdout
    assert debian.must("find /home/user ! -user user") == ""

"""The lab and the real command line, for every test."""

import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.lab import Lab
from harness.lab.selfcheck import write_variant

# Whatever the developer has exported must not steer a test, least of all to a real platform.
AMBIENT = ("MLCONFORM_TARGET", "KUBECONFIG", "CI", "GITHUB_ACTIONS", "COLUMNS", "SKIP_GPU", "GPU_", "E2E_")


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="Also run the slow tests.")


def group_of(item):
    """A group runs on one worker, and each worker has a lab of its own. Tests mostly wait, so groups overlap."""
    if os.environ.get("MLCONFORM_STATE"):  # a lab that is reused serves one at a time
        return "all"
    if item.get_closest_marker("long"):
        return item.callspec.id
    return f"{item.path.parent.name}-{item.path.stem}"


@pytest.hookimpl(tryfirst=True)  # before xdist reads the groups
def pytest_collection_modifyitems(config, items):
    on_pods = {item.path for item in items if item.get_closest_marker("lab")}
    # The quick ones come last, and fill the gaps at the end.
    items.sort(
        key=lambda item: (
            not item.get_closest_marker("long"),
            item.path not in on_pods,
            "unit" in item.path.parts,
        )
    )
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item)))
    if not config.getoption("--full"):
        slow = [item for item in items if item.get_closest_marker("full")]
        config.hook.pytest_deselected(items=slow)
        items[:] = [item for item in items if item not in slow]


@pytest.fixture(scope="session", autouse=True)
def state_folder():
    """Ledgers and the lab go to a scratch folder, unless MLCONFORM_STATE names one with a lab to reuse."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name in AMBIENT or name.startswith(AMBIENT[-2:]):
                patch.delenv(name)
        if given := os.environ.get("MLCONFORM_STATE"):
            yield Path(given)
            return
        folder = Path(tempfile.mkdtemp(prefix="mlc-"))
        patch.setenv("MLCONFORM_STATE", str(folder))
        yield folder
        Lab().down()
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="session")
def lab(state_folder):
    return Lab()


@pytest.fixture(scope="session")
def lab_with(lab):
    """Starts parts of the lab for the rest of the session, and gives its target file."""
    with ExitStack() as running:
        yield lambda *parts, **options: running.enter_context(lab.use(parts, **options))


@pytest.fixture(autouse=True)
def _cluster_with_pods(request):
    if request.node.get_closest_marker("lab"):
        request.getfixturevalue("lab_with")("cluster")
        pods = request.getfixturevalue("lab").started("cluster").info["pods"]
        assert pods, "These tests run pods, which takes root. Leave them out with -m 'not lab'."


@dataclass
class Ran:
    code: int
    stdout: str
    stderr: str
    out: Path

    @property
    def output(self):
        return self.stdout + self.stderr

    @property
    def report(self):
        file = self.out / "report.json"
        assert file.exists(), f"It wrote no report:\n{self.output}"
        return json.loads(file.read_text())

    @property
    def verdicts(self):
        return {result["id"]: result["verdict"] for result in self.report["cases"]}

    def case(self, case_id):
        return next(result for result in self.report["cases"] if result["id"] == case_id)


class Running:
    """A command in the background, whose lines a test can wait for."""

    def __init__(self, process, out):
        self.process, self.out, self._lines = process, out, []

    def until(self, text):
        for line in self.process.stdout:
            self._lines.append(line)
            if text in line:
                return line
        raise AssertionError(f"It ended without printing {text!r}:\n{''.join(self._lines)}")

    def wait(self):
        printed = "".join(self._lines) + self.process.stdout.read()
        return Ran(self.process.wait(), printed, "", self.out)


class Command:
    """Runs `mlconform` in a subprocess. `target` holds changes to merge over the lab's target."""

    def __init__(self, lab, folder):
        self._lab, self._folder, self._count = lab, folder, itertools.count(1)
        self.started = []

    def __call__(self, *args, env=None, target=None, cwd=None):
        options, out = self._options(args, env, target, cwd)
        ended = subprocess.run(**options, capture_output=True, timeout=3600)
        return Ran(ended.returncode, ended.stdout, ended.stderr, out)

    def start(self, *args, env=None, target=None, cwd=None):
        options, out = self._options(args, env, target, cwd)
        process = subprocess.Popen(**options, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.started.append(process)
        return Running(process, out)

    def _options(self, args, env, target, cwd):
        number, args = next(self._count), [str(arg) for arg in args]
        out = Path(args[args.index("--out") + 1]) if "--out" in args else self._folder / f"out-{number}"
        if target is not None:
            args += ["--target", str(write_variant(self._lab, target, self._folder / f"target-{number}"))]
        if args[:1] == ["run"] and "--out" not in args:
            args += ["--out", str(out)]
        variables = {name: value for name, value in (os.environ | (env or {})).items() if value is not None}
        command = [sys.executable, "-m", "harness", *args]
        options = {"args": command, "env": variables, "cwd": cwd or self._folder}
        return options | {"text": True, "stdin": subprocess.DEVNULL}, out


def _command(lab, folder):
    command = Command(lab, folder)
    yield command
    for process in command.started:
        process.terminate()
        process.communicate()


@pytest.fixture
def mlconform(lab, tmp_path):
    yield from _command(lab, tmp_path)


@pytest.fixture(scope="module")
def module_mlconform(lab, tmp_path_factory):
    """The same, for a run that several tests of a module examine."""
    yield from _command(lab, tmp_path_factory.mktemp("module"))


@pytest.fixture(scope="module")
def racks(tmp_path_factory):
    """A lab of the module's own, with the six nodes of the site `racks`."""
    own = Lab(tmp_path_factory.mktemp("racks") / "lab")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLCONFORM_STATE", str(own.folder.parent))
        with own.site("racks"):
            yield own

"""Runs a started runner's cases through pytest, whose own output is not shown."""

import io
import os
from contextlib import redirect_stdout, suppress
from pathlib import Path

import pytest

from harness.core import paths
from harness.plugin.runner import Runner
from harness.plugin.session.parent import Parent

_PLUGINS = ("harness.plugin.hooks", "allure_pytest.plugin")
_UNUSED_PLUGINS = ("doctest", "junitxml", "pastebin", "stepwise", "unittest", "unraisableexception")


def run_cases(runner: Runner, workers: int) -> None:
    arguments = [
        *("-c", str(Path(__file__).with_name("pytest.ini"))),
        # Modules are named from here. From `cases`, the area `platform` would replace Python's own module.
        f"--rootdir={paths.CASES.parent}",
        f"--confcutdir={paths.CASES}",
        *(f"-p{name}" for name in _PLUGINS),
        *(f"-pno:{name}" for name in _UNUSED_PLUGINS),
        f"--alluredir={runner.out / 'allure-results'}",
        *(["-p", "xdist.plugin", f"-n{workers}", "--maxschedchunk=1"] if workers > 1 else []),
        *dict.fromkeys(str(execution.spec.file) for execution in runner.pending),
    ]
    # Whatever else is installed or exported for the user's own tests has no say in a verdict.
    os.environ.update(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", PYTEST_ADDOPTS="", PYTEST_PLUGINS="")
    with redirect_stdout(io.StringIO()) as output, suppress(KeyboardInterrupt):
        code = pytest.main(arguments, plugins=[Parent(runner, standalone=False)])
        if code == pytest.ExitCode.USAGE_ERROR:
            runner.explain_missing(f"pytest could not start the cases. {output.getvalue()[-1000:]}")

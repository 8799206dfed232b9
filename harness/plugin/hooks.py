"""The pytest plugin: its options, and which role this process takes. It is idle unless cases are run."""

from pathlib import Path

import pytest

from harness.core import paths
from harness.core.errors import UsageError
from harness.plugin.display.console import Console
from harness.plugin.request import Request
from harness.plugin.runner import DEFAULT_CAPACITY, Runner
from harness.plugin.session import allure
from harness.plugin.session.parent import Parent
from harness.plugin.session.worker import BRIEF_KEY, XdistWorker

pytest_plugins = [
    *(
        f"harness.plugin.fixtures.{file.stem}"
        for file in sorted(Path(__file__).with_name("fixtures").glob("[!_]*.py"))
    ),
]


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("mlconform").addoption
    add("--target", metavar="FILE", help="The target file, or `lab`.")
    add("--context", metavar="NAME", help="The kubeconfig context of the cluster to test.")
    add("--repeat", type=int, default=1, metavar="N", help="Run each case N times.")
    add("--mlconform-profile", action="append", default=[], metavar="NAME", help="Run and judge a profile.")
    add("--mlconform-strict", action="store_true", help="Fail on skips, known failures and unchecked parts.")
    add("--mlconform-keep", action="store_true", help="Leave what the cases create, apart from what bills.")
    add("--mlconform-out", type=Path, metavar="DIR", help="Where the report goes.")


def _named_paths(config: pytest.Config) -> list[Path]:
    return [(config.invocation_params.dir / arg.partition("::")[0]).resolve() for arg in config.args]


def _runs_cases(config: pytest.Config) -> bool:
    if config.option.help or config.option.collectonly:
        return False
    return bool(config.option.target) or any(
        path.is_relative_to(paths.CASES) for path in _named_paths(config)
    )


def pytest_sessionstart(session: pytest.Session) -> None:
    """Runs before xdist's own, which starts the workers."""
    config = session.config
    role: XdistWorker | Parent | None = None
    if BRIEF_KEY in (workerinput := getattr(config, "workerinput", {})):
        role = XdistWorker(workerinput[BRIEF_KEY], workerinput["workercount"])
        config.pluginmanager.register(role)
    elif not workerinput:
        role = _parent(config)
    if role:
        config.pluginmanager.register(role.executor)
        config.pluginmanager.register(allure)


def _parent(config: pytest.Config) -> Parent | None:
    given = [plugin for plugin in config.invocation_params.plugins or () if isinstance(plugin, Parent)]
    if given or not _runs_cases(config):
        return given[0] if given else None
    option = config.option
    request = Request(
        profiles=option.mlconform_profile,
        target=option.target,
        context=option.context,
        repeat=option.repeat,
        strict=option.mlconform_strict,
        keep=option.mlconform_keep,
        out=option.mlconform_out,
        within=_named_paths(config),
        keyword=option.keyword,
    )
    try:
        runner = Runner(request, Console(None))
        if not runner.start():
            pytest.exit(runner.finish().cases[0].reason, pytest.ExitCode.TESTS_FAILED)
    except UsageError as error:
        raise pytest.UsageError(str(error)) from None
    parent = Parent(runner, standalone=True)
    config.pluginmanager.register(parent)
    return parent


@pytest.hookimpl(optionalhook=True, tryfirst=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> int | None:
    return DEFAULT_CAPACITY if _runs_cases(config) else None

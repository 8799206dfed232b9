"""The pytest plugin: its options, and which role this process takes. It is idle unless cases are run."""

from pathlib import Path

import pytest

from harness.core import paths
from harness.core.support.output import defused, guard_output, guarded
from harness.plugin.display.console import Console
from harness.plugin.request import Request, variants_named_in
from harness.plugin.runner import DEFAULT_CAPACITY, Runner
from harness.plugin.session import allure
from harness.plugin.session.parent import Parent, in_words, status_of
from harness.plugin.session.worker import BRIEF_KEY, XdistWorker

pytest_plugins = ["harness.plugin.fixtures"]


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
        _guard_output(config)


def _guard_output(config: pytest.Config) -> None:
    if config.getoption("capture") == "no":
        guard_output()
    if config.pluginmanager.has_plugin("terminalreporter"):
        writer = config.get_terminal_writer()
        writer._file = guarded(writer._file)  # pytest has no public way to filter what it prints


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
        variants=variants_named_in([option.keyword, *(arg.partition("::")[2] for arg in config.args)]),
    )
    with in_words():
        runner = Runner(request, Console(None))
        if not runner.start():
            report = runner.finish()
            pytest.exit(defused(report.cases[0].reason), status_of(report.exit_code))
    parent = Parent(runner, standalone=True)
    config.pluginmanager.register(parent)
    return parent


@pytest.hookimpl(optionalhook=True, tryfirst=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> int | None:
    return DEFAULT_CAPACITY if _runs_cases(config) else None

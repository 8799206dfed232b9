"""The fixture of the cases on a vendor's CLI."""

from collections.abc import Mapping

from harness.core import Need, declares
from harness.core.driver import Driver
from harness.core.run import CaseRun
from harness.finetune.vendors.prime.cli_under_test import CliUnderTest, cli_under_test


@declares(needs=[Need.FINETUNE_CLI])
def finetune_cli(case_run: CaseRun, drivers: Mapping[str, Driver]) -> CliUnderTest:
    """The CLI that the target names, behind a recording proxy."""
    section = case_run.target.finetune
    assert section and section.cli
    # Beside the ledger, so that after `kill -9` its home folder goes when `sweep` closes that.
    deadline, folder = case_run.target.deadline("finetune.cli"), case_run.run.ledger.folder
    return case_run.stack.enter_context(cli_under_test(section.cli, deadline, folder))

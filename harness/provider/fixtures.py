"""The fixtures of the GPU provider cases."""

from collections.abc import Mapping

from harness.core import Need, declares
from harness.core.driver import Driver
from harness.core.run import CaseRun
from harness.provider.checks.account import ProviderAccount
from harness.provider.driver import FOLDER, RESOURCE, ProviderDriver
from harness.provider.jobs import Jobs


@declares(needs=[Need.PROVIDER])
def gpu_account(case_run: CaseRun, drivers: Mapping[str, Driver]) -> ProviderAccount:
    """The provider under test as it is configured, and as it would be with other credentials."""
    return ProviderAccount(case_run)


@declares(needs=[Need.PROVIDER, Need.PROVIDER_STORAGE], creates=[FOLDER, RESOURCE])
def gpu_jobs(case_run: CaseRun, drivers: Mapping[str, Driver]) -> Jobs:
    """Training jobs on the provider under test."""
    driver = drivers["provider"]
    assert isinstance(driver, ProviderDriver)
    return Jobs(case_run, driver)

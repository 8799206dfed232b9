"""The fixture of the hot-load cases."""

from collections.abc import Mapping

from harness.core import Need, declares
from harness.core.driver import Driver
from harness.core.run import CaseRun
from harness.hotload.driver import HotloadDriver
from harness.hotload.engines.session import EngineHotload
from harness.hotload.hosted.driver import PLAIN_DEPLOYMENT, HostedDriver
from harness.hotload.hosted.session import HostedHotload
from harness.hotload.publishing import SNAPSHOT
from harness.hotload.session import Hotload


@declares(
    when=["deployment"],
    needs=[Need.HOTLOAD, Need.HOTLOAD_CHECKPOINTS, Need.HOTLOAD_DEPLOYMENT],
    creates=["gateway", "deployment"],
)
@declares(when=["create"], needs=[Need.HOTLOAD], creates=["gateway", PLAIN_DEPLOYMENT])
@declares(when=["publish"], needs=[Need.HOTLOAD_STORAGE], creates=[SNAPSHOT])
def hotload(case_run: CaseRun, drivers: Mapping[str, Driver]) -> Hotload:
    """Deployments, snapshots and the two checkpoints of the target's `hotload` section."""
    driver = drivers["hotload"]
    assert isinstance(driver, HotloadDriver)
    server = driver.servers[case_run.variant or ""]
    if isinstance(server, HostedDriver):
        return HostedHotload(case_run, server)
    return EngineHotload(case_run, server)

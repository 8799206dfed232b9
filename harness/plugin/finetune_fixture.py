"""The fixture of the fine-tuning cases. It is here since it joins two drivers: the service's and the cluster's."""

from collections.abc import Mapping

from harness.core import Need, declares
from harness.core.driver import Driver
from harness.core.run import CaseRun
from harness.finetune.driver import KIND, FinetuneDriver
from harness.finetune.service import Finetune
from harness.kube.api.client import KubeClient


@declares(needs=[Need.FINETUNE], creates=[KIND])
def finetune(case_run: CaseRun, drivers: Mapping[str, Driver]) -> Finetune:
    """The hosted training service. What it dispatches is deleted after the case."""
    driver = drivers["finetune"]
    assert isinstance(driver, FinetuneDriver)
    view = None
    if backing := driver.section.backing_cluster:
        timeout, outage = (case_run.target.deadline(key).seconds for key in ("request", "cluster.outage"))
        view = KubeClient(backing.kubeconfig, backing.context, timeout, outage)
        view.get("/api")  # A cluster that cannot be reached stops the case before anything bills.
    return Finetune(driver, case_run, view)

"""The manual's scheduler, from a package of its own."""

import re

import pytest

from harness.core import paths
from harness.lab.faults.tools import admin
from tests.kube.helpers import QUICK, traces_of


@pytest.mark.lab
def test_a_third_scheduler_runs_the_same_case(mlconform, lab, tmp_path):
    manual = (paths.CASES.parent / "docs/extending/add-a-scheduler.md").read_text()
    info = tmp_path / "site/mlconform_quota-1.dist-info"
    info.mkdir(parents=True)
    (info.parent / "mlconform_quota.py").write_text(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1])
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: mlconform-quota\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[mlconform.schedulers]\nquota = mlconform_quota:Quotas\n")
    target = {"cluster": QUICK["cluster"] | {"scheduler": "quota"}}
    ran = mlconform("run", "C8", "C12", target=target, env={"PYTHONPATH": str(info.parent)})
    assert ran.verdicts == {"C8": "pass", "C12": "skip"}, ran.output
    assert "exceeded quota" in ran.case("C8")["metrics"]["held_back_because"]
    assert traces_of(admin(lab), ran.report["run_id"]) == []

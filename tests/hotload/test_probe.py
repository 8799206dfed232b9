import json
import subprocess
import sys

import pytest

from harness.core import Missing, UsageError
from harness.core.capabilities import State
from harness.core.target import load_target
from harness.hotload.driver import HotloadDriver
from harness.lab.selfcheck import write_variant


@pytest.fixture
def probed(lab, driver, tmp_path):
    def probe(target=None, **section):
        file = write_variant(lab, target or {"hotload": section}, tmp_path / "variant")
        return {one.name: one for one in HotloadDriver(load_target(file)).probe([]).capabilities}

    return probe


def test_the_lab_has_everything_and_probing_loads_nothing_heavy(lab, driver):
    code = f"""
import sys, pathlib
from harness.core.target import load_target
from harness.hotload.driver import HotloadDriver
import harness.finetune.fixtures, harness.hotload.fixtures, harness.provider.fixtures
found = HotloadDriver(load_target(pathlib.Path({str(lab.target_file)!r}))).probe([])
print({{str(one.state) for one in found.capabilities}}, {{"boto3", "flask", "numpy"}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "{'present'} set()\n"


def test_an_unknown_vendor_is_named_with_the_nearest(probed):
    with pytest.raises(UsageError, match=r"hotload\.vendor: 'vlm' is not installed.*vllm"):
        probed(vendor="vlm")


def test_a_missing_token_is_named(probed):
    found = probed(token_env=["MLCONFORM_UNSET_ONE", "MLCONFORM_UNSET_TWO"])
    assert found["hotload"].evidence == "MLCONFORM_UNSET_ONE or MLCONFORM_UNSET_TWO is not set"
    assert found["hotload_create"].why is Missing.NO_CREDENTIALS


def test_a_server_that_only_fails_is_unknown(probed, lab):
    with lab.switch("hotload", "flaky", "1"):
        found = probed()
    assert {found[need].state for need in ("hotload", "hotload_create", "hotload_deployment")} == {
        State.UNKNOWN
    }


def test_what_the_api_does_not_offer_is_absent(probed, request_with):
    found = probed(request_with(resources={"instanceType": "gb200"}))["hotload_create"]
    assert found.evidence == "The API does not offer instance type gb200. It offers lab-cpu"


def test_a_cap_in_dollars_needs_a_price(probed):
    dollars = {"spending": {"max_gpu_hours": None}}
    assert probed(dollars)["hotload_create"].state is State.ABSENT
    assert probed({**dollars, "hotload": {"usd_per_gpu_hour": 2}})["hotload_create"].state is State.PRESENT


def test_a_real_model_needs_its_answer(probed, folder):
    (folder / "config.json").write_text(json.dumps({"model_type": "llama"}))
    assert (
        "checkpoints.b.answer"
        in probed(checkpoints={"b": {"path": str(folder)}})["hotload_checkpoints"].remedy
    )


def test_an_existing_deployment_must_be_disposable_and_fit_the_target(probed, foreign_deployment, driver):
    def verdict(id, disposable=True, **section):
        return probed(request=None, deployment={"id": id, "disposable": disposable}, **section)[
            "hotload_deployment"
        ]

    theirs = foreign_deployment()
    assert verdict(theirs.id).state is State.PRESENT
    assert verdict(theirs.id, disposable=False).why is Missing.UNSAFE
    assert "without hot-load" in verdict(foreign_deployment("plain", hot_load=False).id).evidence
    with pytest.raises(UsageError, match="loads from s3://mlconform-lab/hotload"):
        verdict(theirs.id, storage={"prefix": "elsewhere"})
    with pytest.raises(UsageError, match=r"hotload\.deployment\.id: names no deployment"):
        verdict("../gateways")

"""How the payloads reach a driver, and what they say when they cannot. PyTorch and the device are staged."""

import os
import sys
from types import SimpleNamespace

import pytest

from fixtures.payloads import cuda, driver
from harness.core import Inconclusive, paths
from harness.provider.checks.device import SeenDevice, check_computed

TOO_OLD = "The NVIDIA driver on your system is too old (found version 12040). Please update your GPU driver"


class Tensor(list):
    def __mul__(self, other):
        return Tensor(a * b for a, b in zip(self, other, strict=True))

    def tolist(self):
        return list(self)


@pytest.fixture
def torch_for(monkeypatch, tmp_path):
    def stage(vendor, *, error=None, **built):
        def init():
            if error:
                raise RuntimeError(error)

        found = SimpleNamespace(name="AMD Instinct MI300X", total_memory=206 * 10**9)
        torch = SimpleNamespace(
            __version__="2.13.0",
            version=SimpleNamespace(**{"hip": None, "cuda": None} | built),
            cuda=SimpleNamespace(
                init=init, device_count=lambda: 1, get_device_properties=lambda index: found
            ),
            tensor=lambda numbers, device: Tensor(numbers),
        )
        monkeypatch.setitem(sys.modules, "torch", torch if built else None)
        for module in (driver, cuda):
            monkeypatch.setattr(module, "vendor", lambda: vendor)
        monkeypatch.setattr(driver, "KFD", tmp_path / "kfd")
        driver.KFD.touch()

    return stage


@pytest.mark.parametrize(
    ("vendor", "staged", "words"),
    [
        (
            None,
            {"cuda": "13.0", "error": "Found no NVIDIA driver on your system."},
            "no NVIDIA.*runtime_class",
        ),
        (
            "NVIDIA",
            {"cuda": "13.0", "error": TOO_OLD},
            r"too old \(found version 12040\).*cluster.images.torch",
        ),
        ("NVIDIA", {"cuda": None}, "built for the CPU alone.*cluster.images.torch"),
        ("AMD", {"cuda": "13.0"}, "built for NVIDIA"),
        ("AMD", {}, "no working PyTorch"),
    ],
)
def test_a_pod_that_cannot_reach_the_driver_gives_the_cause_and_the_key(torch_for, vendor, staged, words):
    torch_for(vendor, **staged)
    with pytest.raises(driver.Unusable, match=words):
        driver.start_torch()


def test_a_user_outside_the_render_group_is_told_the_key(torch_for, monkeypatch):
    torch_for("AMD", hip="7.0")
    monkeypatch.setattr(os, "access", lambda *_: False)
    with pytest.raises(driver.Unusable, match=rf"securityContext.supplementalGroups to \[{os.getgid()}\]"):
        driver.start_torch()


def test_c1_and_the_providers_job_compute_on_amd(torch_for):
    torch_for("AMD", hip="7.0")
    seen = cuda.examine([2, 3])
    assert seen["squares"] == [4, 9]
    assert seen["name"] == "AMD Instinct MI300X"
    check_computed(SeenDevice(**seen), [2, 3])


def test_an_amd_machine_with_no_rocm_in_its_image_is_not_blamed():
    with pytest.raises(Inconclusive, match=r"no working PyTorch.*`image`"):
        check_computed(SeenDevice(0, "the image has no working PyTorch", unusable=True), [2])


def test_our_image_has_what_the_manuals_example_needs():
    image = (paths.FIXTURES / "images/torch.Dockerfile").read_text()
    manual = (paths.FIXTURES.parent / "docs/accepting/hardware.md").read_text()
    assert "fabric: InfiniBand" in manual
    assert "libibverbs1 ibverbs-providers" in image
    assert "rdma/" in manual
    assert "driver 580" in manual

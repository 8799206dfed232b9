"""Real pods whose image cannot use the device that they seem to have. A plain file stands for /dev/kfd."""

import pytest

from harness.lab.faults.tools import payload_edited

pytestmark = pytest.mark.lab


@pytest.fixture
def on_amd():
    for changes in payload_edited("driver", 'Path("/dev/kfd")', 'Path("/etc/passwd")'):
        yield changes | {"cluster": {"accelerator": {"counted_only": False}}}


def test_c1_does_not_blame_the_platform_for_the_image(mlconform, on_amd):
    result = mlconform("run", "C1", target=on_amd).case("C1")
    assert result["verdict"] == "error"
    assert "no working PyTorch" in result["reason"]
    assert "cluster.images.torch" in result["reason"]


@pytest.mark.full
def test_c3_and_c20_do_not_either(mlconform, lab_with, on_amd):
    lab_with("kueue", "trainer", "storage", "torch")
    ran = mlconform("run", "C3", "C20", target=on_amd)
    assert ran.verdicts == {"C3": "error", "C20": "error"}, ran.output
    assert "built for the CPU alone" in ran.case("C3")["reason"]
    assert "built for the CPU alone" in ran.case("C20")["reason"]


@pytest.mark.full
def test_on_amd_c1_takes_the_torch_image_and_the_group_that_the_target_adds(mlconform):
    group = {"Pod": {"spec": {"securityContext": {"supplementalGroups": [109]}}}}
    accelerator = {"resources": {"nvidia.com/gpu": None, "amd.com/gpu": "1"}, "counted_only": False}
    cluster = {"accelerator": accelerator, "images": {"torch": "rocm-torch"}, "patches": group}
    ran = mlconform("preview", "C1", target={"cluster": cluster})
    assert "image: rocm-torch" in ran.stdout, ran.output
    assert "supplementalGroups" in ran.stdout

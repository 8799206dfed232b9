"""C52's judgement of a GPU, on names and sizes like those that NVIDIA's driver gives. No GPU is used."""

import pytest

from harness.core import Failure
from harness.provider import GpuClass
from harness.provider.checks.device import SeenDevice, check_card


def device(name, mib):
    return SeenDevice(1, name=name, memory_bytes=mib * 2**20)


@pytest.mark.parametrize(
    ("advertised", "gb", "name", "mib"),
    [
        ("RTX 4090", 24, "NVIDIA GeForce RTX 4090", 24210),
        ("RTX 4090D", 24, "NVIDIA GeForce RTX 4090 D", 24210),
        ("RTX 4070S Ti", 16, "NVIDIA GeForce RTX 4070 Ti SUPER", 16070),
        ("RTX 3060 laptop", 6, "NVIDIA GeForce RTX 3060 Laptop GPU", 5930),
        ("RTX 6000Ada", 48, "NVIDIA RTX 6000 Ada Generation", 45460),
        ("RTX PRO 6000 S", 96, "NVIDIA RTX PRO 6000 Blackwell Server Edition", 97250),
        ("Q RTX 8000", 48, "Quadro RTX 8000", 48590),
        ("Tesla V100", 32, "Tesla V100-SXM2-32GB", 32490),
        ("Tesla T4", 16, "Tesla T4", 14910),
        ("A100 SXM4", 40, "NVIDIA A100-SXM4-80GB", 81150),
        ("A100 PCIE", 80, "NVIDIA A100 80GB PCIe", 81150),
        ("H100 SXM", 80, "NVIDIA H100 80GB HBM3", 81000),
        ("L40S", 48, "NVIDIA L40S", 45460),
        ("NVIDIA L4", 24, "NVIDIA L4", 22560),
        ("NVIDIA H200", 141, "NVIDIA H200", 143160),
    ],
)
def test_the_card_advertised_passes_however_it_is_spelt(advertised, gb, name, mib):
    assert check_card(device(name, mib), [GpuClass(advertised, gb)], names_models=True)


@pytest.mark.parametrize(
    ("advertised", "name"),
    [
        ("RTX 4090", "NVIDIA GeForce RTX 3090"),
        ("RTX 4090", "NVIDIA GeForce RTX 4090 D"),
        ("RTX 4090", "NVIDIA GeForce RTX 4090 Laptop GPU"),
        ("RTX 3090 Ti", "NVIDIA GeForce RTX 3090"),
        ("RTX 6000Ada", "NVIDIA RTX A6000"),
        ("RTX 6000Ada", "Quadro RTX 6000"),
        ("H100 SXM", "NVIDIA H100 PCIe"),
        ("H100 SXM", "NVIDIA H100 NVL"),
        ("A100 SXM4", "NVIDIA A10"),
        ("L40S", "NVIDIA L40"),
        ("RTX 4090", "NVIDIA Graphics Device"),
    ],
)
def test_another_card_fails_and_both_are_named(advertised, name):
    with pytest.raises(Failure, match=f"The GPU is {name}, and {advertised} was advertised"):
        check_card(device(name, 99999), [GpuClass(advertised, 24)], names_models=True)


def test_the_right_model_with_less_memory_fails():
    with pytest.raises(Failure, match=r"has 39\.4 GiB of memory, and 80 GB was advertised"):
        check_card(device("NVIDIA A100-SXM4-40GB", 40340), [GpuClass("A100 SXM4", 80)], names_models=True)


def test_in_a_pool_each_card_answers_for_its_own_memory():
    pool = [GpuClass("NVIDIA RTX A4000", 16), GpuClass("NVIDIA RTX A4500", 20)]
    assert check_card(device("NVIDIA RTX A4000", 16000), pool, names_models=True)
    with pytest.raises(Failure, match="20 GB was advertised"):
        check_card(device("NVIDIA RTX A4500", 16000), pool, names_models=True)


def test_a_class_that_names_no_model_is_judged_by_its_memory_alone():
    small = [GpuClass("size-2", 16)]
    assert not check_card(device("Tesla T4", 14910), small, names_models=False)
    with pytest.raises(Failure, match="16 GB was advertised"):
        check_card(device("NVIDIA GeForce RTX 3070", 7970), small, names_models=False)


def test_an_amd_card_is_compared_by_its_model_where_the_image_knows_it():
    cards = [GpuClass("AMD Instinct MI300X OAM", 192)]
    assert check_card(device("AMD Instinct MI300X", 196592), cards, names_models=True)
    assert not check_card(device("AMD Radeon Graphics", 196592), cards, names_models=True)

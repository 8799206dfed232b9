"""What is read from the vendors' tools and logs, and from the target."""

import pytest

from fixtures.payloads.nodes import nvidia_smi as reader
from harness.core.errors import UsageError
from harness.core.target import load_target
from harness.nodes.judgement.health import LinkNorms, examine
from harness.nodes.judgement.models import peak_of, unmet_words
from harness.nodes.judgement.transport import transport_in


def test_older_and_newer_drivers_spell_it_otherwise():
    query = """<nvidia_smi_log><gpu><product_name>Tesla V100</product_name><uuid>GPU-1</uuid><serial>N/A</serial>
      <clocks_throttle_reasons><clocks_throttle_reason_hw_slowdown>Active</clocks_throttle_reason_hw_slowdown>
      </clocks_throttle_reasons><remapped_rows>N/A</remapped_rows>
      <retired_pages><pending_retirement>Yes</pending_retirement></retired_pages>
      <ecc_errors><volatile><double_bit><total>1</total></double_bit></volatile></ecc_errors></gpu>
      <gpu><product_name>GeForce</product_name><uuid>GPU-2</uuid><ecc_errors><volatile>
      <sram_uncorrectable_parity>1</sram_uncorrectable_parity><sram_uncorrectable_secded>2</sram_uncorrectable_secded>
      <dram_uncorrectable>N/A</dram_uncorrectable></volatile></ecc_errors></gpu></nvidia_smi_log>"""
    samples = [reader.parse(query, "") | {"tool": "nvidia-smi", "when": "now"}]
    assert [device["uncorrected"] for device in samples[0]["devices"]] == [1, 3]
    counts = {"memory": 2, "remaps": 1, "slowdowns": 1, "links": 0}
    assert {aspect: len(examine(aspect, samples, LinkNorms())[0]) for aspect in counts} == counts
    assert examine("remaps", samples, LinkNorms())[1] == "nvidia-smi does not give it for GeForce"


@pytest.mark.parametrize(
    ("lines", "transport"),
    [
        (
            ["Using network IB", "Channel 00/0 : 0[0] -> 8[0] [send] via NET/IB/0/GDRDMA"],
            "InfiniBand or RoCE, GPUDirect",
        ),
        (["Using network IB", "Using network Socket"], "TCP (NCCL's sockets)"),
        (
            ["NET/OFI Selected Provider is efa (found 32 nics)", "Using network AWS Libfabric"],
            "AWS Libfabric, efa",
        ),
        (["NET/OFI Selected provider is tcp", "Using network Libfabric"], "TCP (NCCL's sockets)"),
        (["Using network Socket", "Channel 00/0 : 3[3] -> 4[0] via P2P/MNNVL"], "NVLink"),
        (["Bootstrap : Using eth0:10.0.0.1<0>"], None),
    ],
)
def test_the_transport_is_read_from_every_rank(lines, transport):
    assert transport_in("".join(f"pod:7:7 [0] NCCL INFO {line}\n" for line in lines)) == transport


def test_models_match_by_whole_words():
    sxm = "NVIDIA H100 80GB HBM3"
    assert unmet_words(sxm, "h100") == set()
    assert unmet_words(sxm, "H100-SXM5") == set()
    assert unmet_words(sxm, "H100 PCIe") == {"pcie"}
    assert unmet_words("NVIDIA A100-SXM4-80GB", "A10") == {"a10"}
    assert unmet_words("NVIDIA L40S", "L4") == {"l4"}
    others = (f"{sxm} MIG 1g.10gb", "NVIDIA H200 NVL", "NVIDIA GH200")
    assert [peak_of(name, "matmul_tflops") for name in (sxm, *others)] == [989, None, None, None]


def target_with(tmp_path, text):
    (tmp_path / "t.yaml").write_text(text)
    return load_target(tmp_path / "t.yaml")


@pytest.mark.parametrize(
    ("typed", "size"), [("10Gi", 10 * 2**30), ("1.5 GiB", 3 * 2**29), ("500MB", 5 * 10**8)]
)
def test_sizes_as_people_write_them(tmp_path, typed, size):
    target = target_with(tmp_path, f"cluster: {{context: c, storage_test: {{size: {typed}}}}}")
    assert target.cluster.storage_test.size == size


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("cluster: {context: c, storage_test: {size: 10}}", "storage_test.size.*Give it a unit"),
        ("cluster: {context: c, storage_test: {size: 10Gb}}", "storage_test.size.*is not a size"),
        ("cluster: {context: c, nodes: {selector: {}, at_once: 2}}", "nodes.selector"),
        ("cluster: {context: c, nodes: {selector: {a: b}}}", "at_once"),
        ("cluster: {context: c, nodes: {selector: {a: b}, at_once: 2, tolerance: 10}}", "nodes.tolerance"),
        ("endpoint: {url: 'http://localhost/v1', rate: 1000, duration: 1h}", "100,000 requests"),
    ],
)
def test_a_key_that_cannot_be_meant_is_named(tmp_path, text, words):
    with pytest.raises(UsageError, match=words):
        target_with(tmp_path, text)

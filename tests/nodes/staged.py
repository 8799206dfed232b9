"""Samples of our own in the vendors' formats, and the hardware cases run over them with no cluster."""

import json
from functools import cache
from pathlib import Path

from fixtures.payloads.nodes import nvidia_smi
from harness.core import paths
from harness.core.cases.catalog import load_catalog
from harness.core.hardware import finding_of
from harness.core.ownership.ledger import Ledger
from harness.core.run import CaseRun, Run
from harness.core.support.nested import merged
from harness.core.target import Target
from harness.nodes.jobs.gang import Outcome
from harness.nodes.on_device.replay import ReplayedLauncher
from harness.nodes.on_device.verdicts import run_hardware_case, verdict_on

H100 = "NVIDIA H100 80GB HBM3"
NO_DRIVER = "PyTorch cannot reach the driver"
WIDTH = "pci/pci_gpu_link_info/link_widths/current_link_width"
COUNTER = "clocks_event_reasons_counters/clocks_event_reasons_counters_"
SOUND = {
    "product_name": H100,
    "gpu_recovery_action": "None",
    "pci/pci_gpu_link_info/link_widths/max_link_width": "16x",
    WIDTH: "16x",
    "clocks_event_reasons/clocks_event_reason_hw_slowdown": "Not Active",
    f"{COUNTER}sw_power_cap": "500 us",
    f"{COUNTER}sw_therm_slowdown": "4000000 us",
    f"{COUNTER}hw_power_brake": "300 us",
    "fb_memory_usage/total": "81559 MiB",
    "ecc_mode/current_ecc": "Enabled",
    "ecc_errors/volatile/dram_uncorrectable": "0",
    "ecc_errors/aggregate/sram_threshold_exceeded": "No",
    "remapped_rows/remapped_row_pending": "No",
    "fabric/state": "Completed",
    "fabric/status": "Success",
    "fabric/health/summary": "N/A",
}


def _xml(tree):
    return tree if isinstance(tree, str) else "".join(f"<{k}>{_xml(v)}</{k}>" for k, v in tree.items())


def query(*gpus):
    """Each GPU is what differs from a sound H100."""
    trees = []
    for number, changes in enumerate(gpus):
        tree = {"uuid": f"GPU-{number}"}
        for path, text in (SOUND | changes).items():
            *parents, leaf = path.split("/")
            branch = tree
            for parent in parents:
                branch = branch.setdefault(parent, {})
            branch[leaf] = text
        trees.append(f"<gpu>{_xml(tree)}</gpu>")
    return f"<nvidia_smi_log><driver_version>580.1</driver_version>{''.join(trees)}</nvidia_smi_log>"


def links(*counts):
    down = "NVML: Unable to retrieve NVLink information as all links are inActive\n"
    return "".join(
        f"GPU {number}: a board (UUID: GPU-{number})\n"
        + (
            "".join(f"\t Link {n}: {'26.562 GB/s' if n < up else '<inactive>'}\n" for n in range(18))
            if up
            else down
        )
        for number, up in enumerate(counts)
    )


def sample(*gpus, nvlinks=None, when="under load"):
    parsed = nvidia_smi.parse(query(*gpus), links(*(nvlinks or [18] * len(gpus))))
    return parsed | {"tool": "nvidia-smi", "when": when}


def said(*samples, devices=None, unusable=None, **figures):
    """The log of a payload that read these samples, and measured one device for each that the first lists."""
    device = {
        "name": H100,
        "memory_bytes": 85e9,
        "rates": [700] * 12,
        "digest": "d",
        "differing": 0,
        "exact": True,
    }
    devices = [device | figures] * len(samples[0]["devices"]) if devices is None else devices
    end = {"event": "measured", "torch": "2.13", "on_cpu": False, "driver": "580.1", "devices": devices}
    events = [{"event": "health", **one} for one in samples]
    events.append({"event": "unusable", "why": unusable} if unusable else end)
    return "".join(f"MLCONFORM {json.dumps(event)}\n" for event in events)


def node(offers=2, labels=None, resource="nvidia.com/gpu", **more):
    amounts = {resource: offers} | more
    status = {
        "allocatable": amounts,
        "capacity": amounts,
        "conditions": [{"type": "Ready", "status": "True"}],
    }
    return {"metadata": {"labels": labels or {}}, "status": status}


@cache
def _specs():
    return {spec.id: spec for spec in load_catalog([paths.CASES / "nodes"])}


def case_on(case_id, target=None, earlier=()):
    base = {"cluster": {"context": "c", "nodes": {"selector": {"a": "b"}, "at_once": 8}}}
    run = Run(
        "r", Target.model_validate(merged(base, target or {})), Ledger("r"), Path(), earlier=list(earlier)
    )
    return CaseRun(run, _specs()[case_id], "a")


def judged(case_id, log, *peers, on=None, target=None, earlier=()):
    """The result of the node `a`, which gives the same log each time that it is measured."""
    logs = dict(zip("abcdefgh", (log, *peers), strict=False))
    outcomes = {name: [Outcome.of(text), Outcome.of(text)] for name, text in logs.items()}
    case = case_on(case_id, target, earlier)
    launcher = ReplayedLauncher(case, dict.fromkeys(logs, on or node()), outcomes)
    return verdict_on(case, lambda: run_hardware_case(launcher))


def advice(result):
    return finding_of(result).advice


def left_out(result):
    return [gap.check for gap in result.not_checked]

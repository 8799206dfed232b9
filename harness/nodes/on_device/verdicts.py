"""Each case's verdict on a recording. The hardware cases run as they are; of the others, their judges do."""

import runpy
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from harness.core import Failure, Inconclusive, Missing, Skip, not_checked, paths, record
from harness.core.cases.catalog import load_catalog
from harness.core.ownership.ledger import Ledger
from harness.core.results import CaseResult
from harness.core.run import CaseRun, Run
from harness.core.target import Target
from harness.core.timeline import activate
from harness.core.verdicts import judge
from harness.kube.operators.devices import readings
from harness.kube.operators.devices.versions import judge_versions
from harness.kube.pods import computing
from harness.nodes.checks.inside import InsideCheck
from harness.nodes.jobs.results import NodeResult
from harness.nodes.keys import NodeLoad, Order
from harness.nodes.on_device.recording import Recording, Tried
from harness.nodes.on_device.replay import ReplayedHardware, ReplayedLauncher
from harness.provider.checks.device import SeenDevice, check_computed, check_learnt

NODE = "localhost"
_NO_CLUSTER = "That takes a cluster"
_TWO_DEVICES = "That takes two devices, so NCCL ran with one rank"
_ANY_SPEED_OF_A_CPU = 0.99


def _device(tried: Tried, on_cpu: bool) -> None:
    computing.expect_one_device(seen := tried.runs[0].event("devices"))
    record("device", seen.name)
    computing.expect_squares(seen, tried.given["numbers"])
    not_checked("Isolation", _NO_CLUSTER)


def _ranks(tried: Tried, on_cpu: bool) -> None:
    computing.expect_one_sum([run.event("summed") for run in tried.runs])
    record("transport", "tcp" if on_cpu else "nccl")
    if on_cpu:
        not_checked("NCCL", "That takes a device")
    elif len(tried.runs) < 2:
        not_checked("A sum between devices", _TWO_DEVICES)
    not_checked("Trainer's settings, and the network between nodes", _NO_CLUSTER)


def _transformers(tried: Tried, on_cpu: bool) -> None:
    saved = tried.runs[0].event("stopped").saved
    computing.expect_restored(resumed := tried.runs[-1].event("resumed"), saved)
    finished = tried.runs[-1].event("finished")
    record("largest_difference", finished.difference)
    computing.expect_uninterrupted(finished, record("device", resumed.device), has_device=not on_cpu)
    not_checked("Preemption by Kueue", _NO_CLUSTER)


def _provider_job(tried: Tried, on_cpu: bool) -> None:
    if not (result := tried.given.get("output")):
        raise Failure(f"The job gave no result: {tried.runs[0].outcome().broken}")
    check_learnt(result, tried.given["lesson"])
    if on_cpu:
        not_checked("That the GPU computes", "That takes a device")
    else:
        check_computed(SeenDevice(**result["gpu"]), tried.given["square"])
        record("device", result["device"])
    not_checked("The provider's API, and what it advertises", "That takes an account")


def _strain(tried: Tried, on_cpu: bool) -> None:
    idle, loaded, after = (
        readings.DeviceReading("0", usage.get("use"), usage.get("memory"), frozenset())
        for usage in (tried.given["idle"], tried.given["loaded"], tried.given["after"])
    )
    if not readings.is_idle(idle):
        raise Inconclusive(f"Other work may share the device. At rest, {idle}.", code="busy")
    if why := tried.runs[0].trouble:
        raise Inconclusive(f"The payload could not load its device: {why}.", code="unusable")
    if not (readings.is_whole(loaded) and readings.is_whole(after)):
        raise Inconclusive("nvidia-smi stopped giving the device's use and memory.")
    if not readings.has_risen(idle, loaded):
        raise Failure(f"Its use and memory did not both rise: under load {loaded}, and at rest {idle}")
    record("under_load", str(loaded))
    if not readings.has_fallen(idle, loaded, after):
        raise Failure(f"Its use and memory did not both fall back: afterwards {after}, and at rest {idle}")
    not_checked("An exporter's metrics, and that they name the pod", _NO_CLUSTER)


def _versions(tried: Tried, on_cpu: bool) -> None:
    found = tried.runs[0].event("versions")
    judge_versions(NODE, [("driver", tried.given["tool"], tried.given["driver"])], vars(found))
    record("versions_found", f"driver {found.driver}")
    not_checked("A node's labels and DRA attributes", _NO_CLUSTER)


_JUDGES = {
    "C1": _device,
    "C3": _ranks,
    "C20": _transformers,
    "C52": _provider_job,
    "C63": _strain,
    "C65": _versions,
}
_HARDWARE = ("C70", "C71", "C72", "C73", "C74")


def run_hardware_case(launcher: ReplayedLauncher) -> None:
    spec = launcher.case.spec
    runpy.run_path(str(spec.file))[spec.function](ReplayedHardware(launcher))


def _hardware(case: CaseRun, tried: Tried, on_cpu: bool) -> None:
    outcomes, count = [run.outcome() for run in tried.runs], tried.given["devices"]
    asks_devices = case.spec.id in ("C70", "C73")
    if on_cpu and asks_devices and outcomes[0].measured and not outcomes[0].health[0]["devices"]:
        raise Skip(Missing.ABSENT, "The payload ran, and there is no device to ask", "Try it on one.")
    if case.spec.id == "C74" and count == 1:  # the case would skip, and leave NCCL untried
        (result := NodeResult()).add(outcomes[0])
        InsideCheck(case, result, Order()).expect_right_sums()
        not_checked("The links between devices", _TWO_DEVICES)
        return
    offered = {"nvidia.com/gpu": count}
    node = {"metadata": {}, "status": {"allocatable": offered, "capacity": offered}}
    run_hardware_case(ReplayedLauncher(case, {NODE: node}, {NODE: outcomes}))


def _target(load: NodeLoad, on_cpu: bool) -> Target:
    nodes = {"selector": {"kubernetes.io/hostname": NODE}, "at_once": 1, "load": load}
    nodes |= {"tolerance": _ANY_SPEED_OF_A_CPU} if on_cpu else {}
    cluster = {"context": NODE, "nodes": nodes, "accelerator": {"counted_only": on_cpu}}
    return Target.model_validate({"cluster": cluster})


def verdict_on(case: CaseRun, body: Callable[[], object]) -> CaseResult:
    case.evidence_room = 0  # the recording is the evidence
    activate(case.timeline)
    with case.stack:
        try:
            body()
        except Exception as ending:
            return judge(case, ending)
        finally:
            activate(None)
        return judge(case, None)


def _try(case: CaseRun, tried: Tried, on_cpu: bool) -> None:
    if tried.not_tried:
        raise Skip(Missing.ABSENT, "Not tried", f"{tried.not_tried}.")
    _JUDGES.get(case.spec.id, partial(_hardware, case))(tried, on_cpu)


def verdicts_on(recording: Recording) -> Iterator[CaseResult]:
    on_cpu = recording.vendor is None
    for spec in load_catalog([paths.CASES]):
        if spec.id in (*_JUDGES, *_HARDWARE):
            tried = recording.cases.get(spec.id) or Tried(not_tried="It was not asked for")
            run = Run(NODE, _target(tried.load, on_cpu), Ledger(NODE), Path())
            case = CaseRun(run, spec, NODE if spec.id in _HARDWARE else None)
            yield verdict_on(case, partial(_try, case, tried, on_cpu))

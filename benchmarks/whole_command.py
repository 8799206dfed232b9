"""`mlconform run C12` from its start to its exit, beside the least that the cluster needs for the same."""

import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

from benchmarks.measure import ROUNDS, Figures, Measured, passing, settle, spread
from harness.core.target.policy import Deadline
from harness.core.waiting import poll
from harness.kube.api.watch import Watch
from harness.kube.labels import RUN_LABEL
from harness.lab import Lab
from harness.lab.cluster.api import LabApi, kube_object, path_to
from harness.lab.faults.tools import admin, lab_api, python_image
from harness.lab.selfcheck import write_variant

OWN_SECONDS = 4


def _submit_to_resume(ran: Measured) -> float:
    steps = ran.report["cases"][0]["steps"]
    submit, resume = (next(s for s in steps if word in s["name"]) for word in ("is admitted", "resumes from"))
    return float(resume["at"] + resume["seconds"] - submit["at"])


def _empty_namespace(api: LabApi) -> float:
    """The seconds that its deletion takes."""
    path = path_to(api.create(kube_object("v1", "Namespace", "empty")))
    settle()
    began = time.monotonic()
    api.delete(path)
    poll("the namespace to go", lambda: not api.find(path), bool, Deadline("lab", 60), longest_pause=0.02)
    return time.monotonic() - began


@contextmanager
def _first_object(lab: Lab) -> Iterator[list[float]]:
    """Gives the times at which a run's namespace or Lease, with which it begins, is seen to change."""
    seen, client, changed = list[float](), admin(lab), threading.Condition()
    with ExitStack() as watches:
        for path in ("/api/v1/namespaces", "/apis/coordination.k8s.io/v1/leases"):
            watch = Watch(
                client, changed, path, {"labelSelector": RUN_LABEL}, lambda *_: seen.append(time.monotonic())
            )
            watches.callback(watch.close)
        yield seen


def floor(lab: Lab) -> Figures:
    times: dict[str, list[float]] = defaultdict(list)
    with lab.use(["cluster"], say=print):
        api = lab_api(lab)
        bare: list[str | Path] = [
            sys.executable,
            Path(__file__).with_name("floor.py"),
            lab.kubeconfig,
            python_image(lab),
            "lab-rwx",
        ]
        existing = write_variant(lab, {"cluster": {"namespace": "default"}}, lab.folder / "existing")
        for _ in range(ROUNDS):
            settle()
            times["floor"].append(float(subprocess.run(bare, check=True, stdout=subprocess.PIPE).stdout))
            for name, target in (("existing", str(existing)), ("new", "lab")):
                settle()
                with _first_object(lab) as seen:
                    began = time.monotonic()
                    ran = passing("run", "C12", "--target", target)
                times[name].append(ran.seconds)
                times[f"first in {name}"].append(seen[0] - began)
            times["case"].append(_submit_to_resume(ran))
            times["namespace"].append(_empty_namespace(api))
    least, deletion = median(times["floor"]), median(times["namespace"])
    for what, name, most in (
        ("The floor, submit to resume", "floor", None),
        ("C12, submit to resume", "case", 1.15 * least),
        ("The whole command in an existing namespace", "existing", least + OWN_SECONDS),
        ("  until its first object", "first in existing", 1.2),
        ("Deleting an empty namespace", "namespace", None),
        ("The whole command in a new namespace", "new", least + OWN_SECONDS + deletion),
        ("  until its first object", "first in new", 1.2),
    ):
        yield f"{what}, s {spread(times[name])}", median(times[name]), most

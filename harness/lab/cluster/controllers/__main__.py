"""One process for the lab's own controllers. It runs in the cluster part's folder, on `controllers.json`."""

import json
import threading
from pathlib import Path

from harness.lab.cluster.api import Api
from harness.lab.cluster.controllers.dra import Driver
from harness.lab.cluster.controllers.kserve import KServe
from harness.lab.cluster.controllers.volumes import Provisioner
from harness.lab.supervisor import control


def main() -> None:
    settings = json.loads(Path("controllers.json").read_text())
    roots = {node: Path(root) for node, root in settings["nodes"].items()}
    api = Api(settings["server"], Path("pki"), "lab-controllers")
    volumes = Provisioner(api, Path("volumes"), [Path(node) for node in roots], Path(settings["switches"]))
    stoppable: dict[str, KServe | Driver] = {"kserve": KServe(api), "dra": Driver(api, roots)}
    everyone: list[Provisioner | KServe | Driver] = [volumes, *stoppable.values()]
    for controller in everyone:
        controller.start()
        for watch in controller.watches().items():
            threading.Thread(target=api.watch, args=watch, daemon=True).start()
    control.serve(
        Path("controllers.sock"),
        {"start": lambda name: stoppable[name].start(), "stop": lambda name: stoppable[name].stop()},
    )
    print("The controllers are running")
    threading.Event().wait()


if __name__ == "__main__":
    main()

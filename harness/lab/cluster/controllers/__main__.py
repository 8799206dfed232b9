"""One process for the lab's own controllers. It runs in the cluster part's folder, on `controllers.json`."""

import json
import threading
from pathlib import Path

from harness.lab import control
from harness.lab.cluster.api import Api
from harness.lab.cluster.controllers.volumes import Provisioner


def main() -> None:
    settings = json.loads(Path("controllers.json").read_text())
    api = Api(settings["server"], Path("pki"), "lab-controllers")
    volumes = Provisioner(
        api, Path("volumes"), [Path(node) for node in settings["nodes"]], Path(settings["switches"])
    )
    volumes.install()
    watches = {
        "/api/v1/persistentvolumeclaims": volumes.on_claim,
        "/api/v1/persistentvolumes": volumes.on_volume,
    }
    for watch in watches.items():
        threading.Thread(target=api.watch, args=watch, daemon=True).start()
    control.serve(Path("controllers.sock"), {})
    print("The controllers are running")
    threading.Event().wait()


if __name__ == "__main__":
    main()

"""`exporter.py API_SERVER DEVICES` runs in a pod that sees its node's processes.

Each pod that holds an accelerator is given a device, whose use is that pod's share of one CPU and whose
memory is its resident memory. `settings.json` may hold `vendor`, a key of VENDORS, and `fault`.
"""

import json
import os
import re
import socketserver
import ssl
import sys
import time
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any
from urllib.request import urlopen

HOME = Path(__file__).parent
# Each metric with what one busy CPU or one byte comes to, and the labels of a device's number and id.
VENDORS = {
    "dcgm": (("DCGM_FI_DEV_GPU_UTIL", 100), ("DCGM_FI_DEV_FB_USED", 2**-20), "gpu", "UUID"),
    "dcgm-4.9": (("DCGM_FI_DEV_GPU_UTIL_RATIO", 1), ("DCGM_FI_DEV_FB_USED_BYTES", 1), "gpu", "UUID"),
    "amd": (("amd_gpu_gfx_activity", 100), ("amd_gpu_used_vram", 1e-6), "gpu_id", "serial_number"),
}


class NodeSampler:
    def __init__(self, server: str, devices: int) -> None:
        self.holders: list[dict[str, Any] | None] = [None] * devices
        self.use: dict[str, float] = {}
        self.memory: dict[str, float] = {}
        self._pods = (
            f"{server}/api/v1/pods?fieldSelector=spec.nodeName={os.environ['NODE']},status.phase=Running"
        )
        self._tls = ssl.create_default_context(cafile=HOME / "ca.crt")
        self._tls.load_cert_chain(HOME / "exporter.pem")
        self._ticks: dict[str, int] = {}
        self._sampled = 0.0

    def refresh(self, fault: str | None) -> None:
        if (seconds := time.monotonic() - self._sampled) < 1:
            return
        self._sampled += seconds
        self._assign_devices()
        use, memory = self._measure(seconds)
        if fault == "peak-held":
            use, memory = use | Counter(self.use), memory | Counter(self.memory)
        self.use, self.memory = ({}, {}) if fault == "frozen" else (dict(use), dict(memory))

    def _assign_devices(self) -> None:
        holding = {
            pod["metadata"]["uid"]: pod["metadata"]
            for pod in json.load(urlopen(self._pods, context=self._tls, timeout=10))["items"]
            if any(
                "nvidia.com/gpu" in each["resources"].get("limits", {}) for each in pod["spec"]["containers"]
            )
        }
        kept = [holding.pop(holder["uid"], None) if holder else None for holder in self.holders]
        self.holders = [holder or (holding.popitem()[1] if holding else None) for holder in kept]

    def _measure(self, seconds: float) -> tuple[Any, Any]:
        """By the uid of the pod, which the mounts of each of its processes give away."""
        use: Any = Counter()
        memory: Any = Counter()
        earlier, self._ticks = self._ticks, {}
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if pod := re.search(
                    r"/pods/([\w-]+)/etc-hosts /etc/hosts", (process / "mountinfo").read_text()
                ):
                    stat = (process / "stat").read_text().rpartition(")")[2].split()
                    self._ticks[process.name] = ticks = int(stat[11]) + int(stat[12])
                    use[pod[1]] += (
                        (ticks - earlier.get(process.name, ticks)) / os.sysconf("SC_CLK_TCK") / seconds
                    )
                    memory[pod[1]] += int(stat[21]) * os.sysconf("SC_PAGE_SIZE")
        return use, memory


def exposition(sampler: NodeSampler, vendor: str = "dcgm", fault: str | None = None) -> str:
    sampler.refresh(fault)
    use, memory, number_label, id_label = VENDORS[vendor]
    metrics = [(*use, sampler.use, 1.0), (*memory, sampler.memory, float("inf"))]
    lines = []
    for name, scale, values, most in metrics[: 1 if fault == "no-memory" else 2]:
        lines.append(f"# TYPE {name} gauge")
        for number, holder in enumerate(sampler.holders):
            labels = {number_label: number, id_label: f"stand-in-{os.environ['NODE']}-{number}"}
            if holder and fault != "names-no-pod":
                labels |= {"namespace": holder["namespace"], "pod": holder["name"]}
            value = min(most, values.get(holder["uid"], 0)) * scale if holder else 0
            pairs = ",".join(f'{key}="{text}"' for key, text in labels.items())
            lines.append(f"{name}{{{pairs}}} {value:.2f}")
    return "\n".join(lines) + "\n"


class ScrapeHandler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path != "/metrics":
            self.send_error(404)
            return
        body = exposition(SAMPLER, **json.loads((HOME / "settings.json").read_text())).encode()
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; version=0.0.4")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """A line for each scrape would fill the node's memory-backed log."""


if __name__ == "__main__":
    SAMPLER = NodeSampler(sys.argv[1], int(sys.argv[2]))
    socketserver.TCPServer(("", 9400), ScrapeHandler).serve_forever()

"""A minimal DRA driver: a kubelet plugin and a ResourceSlice on each node.

The scheduler really allocates its devices and the kubelet really has it prepare them. No hardware is behind them.
"""

import json
import sys
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

from harness.lab.cluster.api import LabApi, Object, kube_object, path_of, true_condition
from harness.lab.components.dra import DRIVER, wire

_API = "resource.k8s.io/v1"
_DEVICES = 4
_SOCKET = f"var/lib/kubelet/plugins_registry/{DRIVER}.sock"


class DraDriver:
    def __init__(self, api: LabApi, node_roots: Mapping[str, str]) -> None:
        self._api = api
        self._plugins = {node: KubeletPlugin(api, Path(root, _SOCKET)) for node, root in node_roots.items()}

    def run(self) -> None:
        selector = {"cel": {"expression": f'device.driver == "{DRIVER}"'}}
        self._apply("DeviceClass", DRIVER, {"selectors": [selector]})
        for node, plugin in self._plugins.items():
            if not plugin.registered.wait(120):
                raise TimeoutError(f"the kubelet of {node} did not register {DRIVER}")
            self._publish(node)
        print("The devices are published")
        self._api.watch(path_of(_API, "ResourceSlice"), self._on_slice)

    def _on_slice(self, event: str, resource_slice: Object) -> None:
        # A kubelet that has just started deletes its node's slices.
        spec = resource_slice["spec"]
        if event == "DELETED" and spec["driver"] == DRIVER and spec["nodeName"] in self._plugins:
            self._publish(spec["nodeName"])

    def _publish(self, node: str) -> None:
        pool = {"name": node, "generation": 1, "resourceSliceCount": 1}
        devices = [
            {"name": f"device-{index}", "attributes": {"index": {"int": index}}} for index in range(_DEVICES)
        ]
        self._apply(
            "ResourceSlice",
            f"{node}-{DRIVER}",
            {"driver": DRIVER, "nodeName": node, "pool": pool, "devices": devices},
        )

    def _apply(self, kind: str, name: str, spec: Object) -> None:
        self._api.apply(kube_object(_API, kind, name, spec=spec))


class KubeletPlugin:
    """What one kubelet calls. Field numbers are those of k8s.io/kubelet's pluginregistration/v1 and dra/v1."""

    def __init__(self, api: LabApi, socket: Path) -> None:
        self._api = api
        socket.unlink(missing_ok=True)
        self.registered = threading.Event()
        services: dict[str, dict[str, Callable[[bytes, object], bytes]]] = {
            "pluginregistration.Registration": {
                "GetInfo": self._info,
                "NotifyRegistrationStatus": self._notified,
            },
            "k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin": {
                "NodePrepareResources": self._prepare,
                "NodeUnprepareResources": self._unprepare,
            },
        }
        handlers = [
            grpc.method_handlers_generic_handler(
                service,
                {name: grpc.unary_unary_rpc_method_handler(method) for name, method in methods.items()},
            )
            for service, methods in services.items()
        ]
        self._server = grpc.server(ThreadPoolExecutor(max_workers=4), handlers)
        self._server.add_insecure_port(f"unix:{socket}")
        self._server.start()

    def _info(self, _request: bytes, _context: object) -> bytes:
        return wire.encode((1, "DRAPlugin"), (2, DRIVER), (4, "v1.DRAPlugin"))

    def _notified(self, request: bytes, _context: object) -> bytes:
        if errors := wire.decode(request)[2]:
            print(f"The kubelet refused {DRIVER}: {errors[0].decode()}")
        else:
            self.registered.set()
        return b""

    def _prepare(self, request: bytes, _context: object) -> bytes:
        replies = []
        for namespace, uid, name in _claims(request):
            devices = [
                wire.encode((1, each["request"]), (2, each["pool"]), (3, each["device"]))
                for each in self._mark_ready(path_of(_API, "ResourceClaim", namespace, name))
            ]
            replies.append((1, wire.encode((1, uid), (2, wire.encode(*((1, device) for device in devices))))))
        return wire.encode(*replies)

    def _unprepare(self, request: bytes, _context: object) -> bytes:
        return wire.encode(*((1, wire.encode((1, uid), (2, b""))) for _, uid, _ in _claims(request)))

    def _mark_ready(self, claim: str) -> list[Object]:
        """Records the preparation in the claim's status, since containerd 1.6 cannot hand a container a CDI device."""
        allocated = self._api.get(claim)["status"]["allocation"]["devices"]["results"]
        ours = [result for result in allocated if result["driver"] == DRIVER]
        ready = true_condition("Ready", "Prepared")
        devices = [
            {key: result[key] for key in ("driver", "pool", "device")} | {"conditions": [ready]}
            for result in ours
        ]
        self._api.patch(f"{claim}/status", {"status": {"devices": devices}})
        return ours


def _claims(request: bytes) -> list[list[str]]:
    """Each claim's namespace, uid and name."""
    claims = map(wire.decode, wire.decode(request)[1])
    return [[claim[number][0].decode() for number in (1, 2, 3)] for claim in claims]


if __name__ == "__main__":
    DraDriver(LabApi(sys.argv[1], Path("pki"), "admin"), json.loads(sys.argv[2])).run()

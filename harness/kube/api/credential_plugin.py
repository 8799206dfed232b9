"""Runs a kubeconfig's `exec` plugin. The client library's own runner has no deadline and loses its message."""

import json
import os
import subprocess
import sys
import threading
from base64 import b64encode
from datetime import datetime
from typing import IO, Any

from harness.core.errors import Inconclusive
from harness.core.secrets import protect, redact

_SECONDS_TO_LOG_IN = 300  # for a person at a terminal
_EXTENSION = "client.authentication.k8s.io/exec"


def ask_plugin(
    plugin: dict[str, Any], cluster: dict[str, Any], context: str, seconds: float
) -> tuple[dict[str, str], float | None]:
    """The keys of a kubeconfig's user that hold the credential, and when it expires."""
    try:
        status = json.loads(_run(plugin, cluster, seconds))["status"]
        if token := status.get("token"):
            user = {"token": protect(token)}
        else:
            pair = {"certificate": status["clientCertificateData"], "key": protect(status["clientKeyData"])}
            user = {f"client-{part}-data": b64encode(text.encode()).decode() for part, text in pair.items()}
        expiry = status.get("expirationTimestamp")
        return user, datetime.fromisoformat(expiry).timestamp() if expiry else None
    except OSError as error:
        why = f"{plugin.get('command')}: {error.strerror}. {plugin.get('installHint') or ''}"
    except subprocess.SubprocessError as error:
        why = str(error)
    except (ValueError, LookupError, TypeError, AttributeError):
        why = "it printed no ExecCredential with a token or a certificate"
    raise Inconclusive(
        f"The credential plugin of {context} failed: {redact(why.strip())}", code="credentials"
    )


def _run(plugin: dict[str, Any], cluster: dict[str, Any], seconds: float) -> bytes:
    on_terminal = os.isatty(0) and os.isatty(2)
    interactive = on_terminal and plugin.get("interactiveMode") != "Never"
    spec: dict[str, Any] = {"interactive": interactive}
    if plugin.get("provideClusterInfo"):
        extensions = {item["name"]: item["extension"] for item in cluster.get("extensions") or []}
        spec["cluster"] = cluster | {"config": extensions.get(_EXTENSION)}
    request = {"apiVersion": plugin.get("apiVersion"), "kind": "ExecCredential", "spec": spec}
    variables = {item["name"]: str(item["value"]) for item in plugin.get("env") or []}
    process = subprocess.Popen(
        [str(word) for word in (plugin["command"], *(plugin.get("args") or []))],
        env=os.environ | variables | {"KUBERNETES_EXEC_INFO": json.dumps(request)},
        stdin=None if interactive else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    printed, said = bytearray(), bytearray()
    readers = [_read(process.stdout, printed, show=False), _read(process.stderr, said, show=interactive)]
    patience = max(seconds, _SECONDS_TO_LOG_IN if interactive else 0)
    try:
        ending = f"it exited with {process.wait(patience)}"
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
        ending = f"it gave no answer in {patience:g} s (timeouts.request)"
    for reader in readers:
        reader.join(1)  # a child of the plugin may hold the pipe open
    if process.returncode:
        words = said.decode(errors="replace").strip()[-2000:]
        raise subprocess.SubprocessError(f"{words} ({ending})" if words else ending)
    return bytes(printed)


def _read(pipe: IO[bytes] | None, into: bytearray, *, show: bool) -> threading.Thread:
    def read() -> None:
        assert pipe
        with pipe:
            while chunk := os.read(pipe.fileno(), 2**16):
                into.extend(chunk)
                if show:  # a prompt, or an address at which to log in
                    print(redact(chunk.decode(errors="replace")), end="", file=sys.stderr, flush=True)

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    return reader

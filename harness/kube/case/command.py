"""Runs a command of the user's so that it knows of one cluster, and outlives this process."""

import fcntl
import json
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from harness.core.ownership.ledger import Ledger
from harness.core.support.files import write_privately
from harness.core.timeline import note
from harness.core.user_values import masked_command

_KEPT_BYTES = 256 * 1024
# What outranks KUBECONFIG, or stands in for it, in kubectl, Helm, Helmfile, Ansible and Terraform.
_STEERING = re.compile(
    r"KUBERNETES_(MASTER|SERVICE_HOST|SERVICE_PORT)|HELM_KUBE.*|HELMFILE_KUBE_CONTEXT|K8S_AUTH_.*"
    r"|KUBE_((CONFIG|CTX|CLIENT|CLUSTER_CA)(_.*)?|HOST|TOKEN|USER|PASSWORD|INSECURE|PROXY_URL|TLS_SERVER_NAME)"
)
# This shell stays for as long as the command does, and then removes the folder in $0.
_THEN_REMOVE = 'trap : HUP INT TERM; (exec "$@"); code=$?; rm -rf -- "$0"; exit $code'


def environment_for(kubeconfig: Path, inherited: Mapping[str, str]) -> dict[str, str]:
    kept = {name: value for name, value in inherited.items() if not _STEERING.fullmatch(name)}
    # Terraform reads only its own variable, and kubectl's preferences can give every call a server.
    return kept | {"KUBECONFIG": str(kubeconfig), "KUBE_CONFIG_PATH": str(kubeconfig), "KUBERC": "off"}


def run_command(command: Sequence[str], kubeconfig: dict[str, Any], ledger_name: str) -> tuple[int, str]:
    """Its exit status and the end of its output.

    Its files lie in a ledger of their own. The run's goes on Ctrl-C, when the command still needs them,
    and `sweep` removes this one if the command is killed too.
    """
    ledger = Ledger(ledger_name)
    ledger.begin(None)
    config, log = ledger.folder / "kubeconfig", ledger.folder / "output"
    with log.open("wb") as output, log.open("rb") as printed:
        try:
            with (ledger.folder / "command.live").open("w") as live:
                fcntl.flock(live, fcntl.LOCK_EX)
                write_privately(config, json.dumps(kubeconfig))
                process = subprocess.Popen(
                    ["/bin/sh", "-c", _THEN_REMOVE, ledger.folder, *command],
                    env=environment_for(config, os.environ),
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    pass_fds=[live.fileno()],
                    start_new_session=True,
                )
        except OSError:
            ledger.close()
            raise
        ledger.release()
        note(f"Running {masked_command(command)}; until it ends, its output is in {log}")
        code = process.wait()
        ledger.close()
        if cut := max(0, os.fstat(printed.fileno()).st_size - _KEPT_BYTES):
            printed.seek(cut)
            printed.readline()  # half of a value would escape masking
        return code, printed.read().decode(errors="replace")

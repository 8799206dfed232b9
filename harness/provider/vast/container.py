"""An instance's command and variables: the job, inside a program that destroys the instance afterwards."""

from base64 import b64encode
from typing import Any
from zlib import compress

from harness.core.ownership.clock import HOSTED
from harness.core.ownership.names import owner_of
from harness.core.paths import FIXTURES
from harness.provider.interface.spec import JobSpec

# What the program adds to its instance's label when the job has crashed, before the job's last words.
CRASHED = "-crashed: "
# Vast takes 256 characters a variable, which is less than one presigned URL. The name may count too.
_LONGEST_VALUE = 224


def _in_pieces(variables: dict[str, str]) -> dict[str, str]:
    pieces = {}
    for name, value in variables.items():
        starts = range(0, len(value), _LONGEST_VALUE)
        if len(starts) <= 1:
            pieces[name] = value
        else:
            pieces |= {f"{name}__{n:03}": value[at : at + _LONGEST_VALUE] for n, at in enumerate(starts)}
    return pieces


def container(spec: JobSpec, name: str, api_url: str, linger: float) -> dict[str, Any]:
    """These fields of the create call."""
    owner = owner_of(spec.name)
    longest = spec.limits.job.seconds + linger
    own = {
        "MLC_VAST_URL": api_url.rstrip("/"),
        "MLC_LABEL": name,
        "MLC_EXPIRES": str(round(owner.expires if owner else HOSTED.now() + longest)),
        "MLC_LONGEST": str(longest),
        "MLC_LINGER": str(linger),
    }
    # It travels whole, since it must work where the bucket cannot be reached, and as one line.
    source = b64encode(compress((FIXTURES / "provider" / "vast_entrypoint.py").read_bytes())).decode()
    return {
        "env": _in_pieces(spec.env | own),
        "runtype": "args",
        "onstart": "python3",
        "args": [
            "-c",
            f'import base64,zlib;exec(zlib.decompress(base64.b64decode("{source}")))',
            *spec.command,
        ],
    }

"""The HTTP layer, less what a provider's calls would give away in a transcript or an error."""

import json
import os
import re
from typing import Any

from harness.core.clients.http import Api
from harness.core.secrets import MASK

# A listing shows other people's containers too, and these fields hold their secrets.
_PRIVATE = re.compile(r'"(?:env|extra_env|args|image_args|onstart|image_login|jupyter_token|\w*_key)":\s*')
# Hidden by their shape: a run makes too many to register each as a secret.
_PRESIGNED = re.compile(r'\?X-Amz-[^\s"\\]*')


def scrubbed(line: str) -> str:
    match = _PRIVATE.search(line)
    if match is None:
        return _PRESIGNED.sub(f"?{MASK}", line)
    try:
        rest = line[json.JSONDecoder().raw_decode(line, match.end())[1] :]
    except ValueError:  # the text was cut inside the value
        rest = ""
    return f'{scrubbed(line[: match.start()])}{match[0]}"{MASK}"{scrubbed(rest)}'


def provider_api(url: str, token: str | None, **options: Any) -> Api:
    # The process id lets a vendor tell a run's clients apart in its own logs.
    headers = {"User-Agent": f"mlconform (process {os.getpid()})"}
    return Api(url, token, scrub=scrubbed, headers=headers, **options)

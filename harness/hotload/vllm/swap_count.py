"""How many times somebody else has swapped a server's weights since it started.

No route of vLLM names the weights that serve, but its metrics count every call. Having put the server back,
the harness answers each of its own swaps with one PATCH, which vLLM refuses and counts. So the difference is
right for any later run, on any machine, with no file left anywhere.
"""

import re
from contextlib import suppress

from prometheus_client.parser import text_string_to_metric_families

from harness.core.clients.http import Api
from harness.hotload.errors import Refused

_COUNTER = "http_requests_total{"
# vLLM's own routes, and those that RL frameworks add to it.
_SWAPS = re.compile(r"/(collective_rpc|update_weights|reload_weights)")


def foreign_swaps(api: Api) -> int | None:
    """None if the server does not count calls by their route. It must have been asked for its models."""
    try:
        lines = [line for line in str(api.call("GET", "metrics")).splitlines() if line.startswith(_COUNTER)]
    except Refused as refusal:
        if refusal.transient:
            raise
        return None
    counts = [one for family in text_string_to_metric_families("\n".join(lines)) for one in family.samples]
    if not any(one.labels.get("handler", "").endswith("/v1/models") for one in counts):
        return None
    posts = [
        one for one in counts if one.labels.get("method") == "POST" and one.labels.get("status") != "4xx"
    ]
    swaps = sum(one.value for one in posts if _SWAPS.search(one.labels.get("handler", "")))
    return int(swaps - sum(one.value for one in counts if one.labels.get("method") == "PATCH"))


def discount_own_swaps(api: Api, foreign_before: int) -> None:
    for _ in range((foreign_swaps(api) or 0) - foreign_before):
        with suppress(Refused):
            api.call("PATCH", "collective_rpc", repeatable=False)

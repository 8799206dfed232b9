"""Which proxy the environment gives a server."""

import os
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit


def proxy_from_environment(server: str) -> str | None:
    """kubectl's rule: the scheme's proxy variable, except for loopback and whatever NO_PROXY lists."""
    url = urlsplit(server)
    variable, host = f"{url.scheme}_proxy", url.hostname or ""
    proxy = os.environ.get(variable.upper()) or os.environ.get(variable)
    exempt = os.environ.get("NO_PROXY") or os.environ.get("no_proxy") or ""
    rules = ["localhost", "127.0.0.0/8", "::1", *filter(None, exempt.lower().replace(" ", "").split(","))]
    if not proxy or any(_exempts(rule, host, url.port or 443) for rule in rules):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _exempts(rule: str, host: str, port: int) -> bool:
    try:
        return ip_address(host) in ip_network(rule, strict=False)
    except ValueError:
        name = rule.removesuffix(f":{port}").removeprefix("*")
        return rule == "*" or host == name or host.endswith(name if name.startswith(".") else f".{name}")

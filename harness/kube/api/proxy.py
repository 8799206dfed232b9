"""Which proxy the environment gives a server."""

import os
from urllib.parse import urlsplit


def proxy_from_environment(server: str) -> str | None:
    """kubectl's rule: the scheme's proxy variable, except for loopback and whatever NO_PROXY lists."""
    variable = f"{urlsplit(server).scheme}_proxy"
    if not (proxy := os.environ.get(variable.upper()) or os.environ.get(variable)):
        return None
    from kubernetes.client.rest import should_bypass_proxies

    exempt = os.environ.get("NO_PROXY") or os.environ.get("no_proxy") or ""
    if should_bypass_proxies(server, f"localhost,127.0.0.0/8,::1,{exempt.replace('*.', '.')}"):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"

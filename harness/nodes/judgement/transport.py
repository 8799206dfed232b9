"""Which network an all-reduce used, from NCCL's or RCCL's own log."""

import re

TCP = "TCP"


def transport_in(log: str) -> str | None:
    """TCP if any rank fell back to it, and None if the log does not say."""
    if "via P2P/MNNVL" in log and "via NET/" not in log:
        return "NVLink"
    networks = {name.strip() for name in re.findall(r"NCCL INFO Using network (.+)", log)}
    providers = {
        name.lower() for name in re.findall(r"NET/OFI Selected provider is (\w+)", log, re.IGNORECASE)
    }
    if "Socket" in networks or providers & {"tcp", "sockets"}:
        return f"{TCP} (NCCL's sockets)"
    names = sorted("InfiniBand or RoCE" if name == "IB" else name for name in networks)
    details = [*sorted(providers), *["GPUDirect"] * ("/GDRDMA" in log)]
    return ", ".join(names + details) if names else None

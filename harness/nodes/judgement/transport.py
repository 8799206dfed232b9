"""Which network an all-reduce used, from NCCL's or RCCL's own log."""

import re

TCP, NVLINK = "TCP", "NVLink"
_FABRICS = {
    "InfiniBand": r"infiniband|\b(ib|[ehnx]dr)\b",
    "RoCE": r"\broce|spectrum-x",
    "EFA": r"\befa\b|elastic fabric",
    NVLINK: r"nvlink|nvl\d*\b",
}


def _link_layers(log: str) -> str:
    """NCCL calls both its network `IB`, and tells them apart only where it lists the cards."""
    cards = "".join(re.findall(r"NET/\w+ ?: Using (.+)", log))
    found = [name for name, sign in (("InfiniBand", "/IB"), ("RoCE", "/RoCE")) if sign in cards]
    return " or ".join(found or ["InfiniBand", "RoCE"])


def transport_in(log: str) -> str | None:
    """TCP if any rank fell back to it, and None if the log does not say."""
    if "via P2P/MNNVL" in log and "via NET/" not in log:
        return NVLINK
    networks = {name.strip() for name in re.findall(r"NCCL INFO Using network (.+)", log)}
    providers = {
        name.lower() for name in re.findall(r"NET/OFI Selected provider is (\w+)", log, re.IGNORECASE)
    }
    if "Socket" in networks or providers & {"tcp", "sockets"}:
        return f"{TCP} (NCCL's sockets)"
    names = sorted({_link_layers(log) if re.match("IB$|IBext|gIB", name) else name for name in networks})
    details = [*sorted(providers), *["GPUDirect"] * ("/GDRDMA" in log)]
    return ", ".join(names + details) if names else None


def fabrics_in(words: str) -> set[str]:
    """Those that an order or a transport may mean."""
    return {name for name, signs in _FABRICS.items() if re.search(signs, words, re.IGNORECASE)}


def is_fabric(transport: str, ordered: str) -> bool | None:
    """None where NCCL does not tell."""
    used, wanted = fabrics_in(transport), fabrics_in(ordered)
    if transport.startswith(TCP) or (used and wanted and used.isdisjoint(wanted)):
        return False
    return True if used and used <= wanted else None

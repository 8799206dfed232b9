"""Makes a process's imports cheaper. It imports nothing of ours, so that it can come first."""

import gc
import sys


def quicken() -> None:
    # Start-up is imports, which make many objects and no garbage; collecting among them is a fifth of it.
    gc.set_threshold(200_000)
    # httpx loads its own command line whenever rich and click are installed.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]

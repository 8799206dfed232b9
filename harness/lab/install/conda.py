"""`conda.py CACHE PREFIX SPEC...` installs conda-forge packages, with no conda client."""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install(cache: Path, prefix: Path, specs: list[str]) -> None:
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=cache / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=False)


if __name__ == "__main__":
    try:
        asyncio.run(install(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
    except Exception as error:
        print(f"conda-forge did not provide {', '.join(sys.argv[3:])}: {error}", flush=True)
        os._exit(1)
    os._exit(0)  # rattler's threads can crash an interpreter that shuts down around them.

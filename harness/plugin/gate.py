"""Whether an exit code is likely to be all that anybody reads."""

import os


def under_ci() -> bool:
    return os.environ.get("CI", "").lower() in ("true", "1")

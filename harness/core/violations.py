"""Several breaches of one rule, each of which a waiver accepts or does not by itself."""

from collections.abc import Sequence

from harness.core.errors import Failure

_SHOWN = 5


class Violations(Failure):
    def __init__(self, each: Sequence[str]) -> None:
        more = [f"And {len(each) - _SHOWN} more."] * (len(each) > _SHOWN)
        super().__init__(
            "\n".join([*each[:_SHOWN], *more]), expected="no violation", observed=f"{len(each)} found"
        )
        self.each = each

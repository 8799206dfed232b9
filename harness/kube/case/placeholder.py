"""For `preview`: a case is run with this in the place of everything that it would observe."""

from collections.abc import Iterator
from typing import Any


class _Placeholder:
    """Any attribute, item, call or sum of it is itself, and every comparison with it holds."""

    def _itself(self, *args: Any, **kwargs: Any) -> "_Placeholder":
        return self

    __getattr__ = __getitem__ = __call__ = __enter__ = _itself
    __add__ = __radd__ = __sub__ = __rsub__ = __lt__ = __le__ = __gt__ = __ge__ = _itself

    def __exit__(self, *args: object) -> None:
        pass

    def __ne__(self, other: object) -> bool:
        return False

    def __iter__(self) -> Iterator["_Placeholder"]:
        yield self

    def __int__(self) -> int:
        return 0

    def __str__(self) -> str:
        return "seen-at-run-time"


PLACEHOLDER: Any = _Placeholder()

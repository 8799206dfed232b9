"""For `preview`: a case is run with this in the place of everything that it would observe."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from harness.core.timeline import unjudged

P = ParamSpec("P")
T = TypeVar("T")
_observing = ContextVar("observing", default=True)


class _Placeholder:
    """Any attribute, item, call or sum of it is itself, and every comparison with it holds."""

    def _itself(self, *args: Any, **kwargs: Any) -> "_Placeholder":
        return self

    __getattr__ = __getitem__ = __call__ = __enter__ = _itself
    __add__ = __radd__ = __sub__ = __rsub__ = __truediv__ = __lt__ = __le__ = __gt__ = __ge__ = _itself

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


def observation(function: Callable[P, T]) -> Callable[P, T]:
    """Mark a function that makes no sense without the cluster's answers, such as one that judges them.

    `preview` has no answers, so it does not call the function, and goes on with a placeholder for its result.
    The mark guards nothing: a preview's clients cannot write, run a command or reach a bucket.
    """

    @wraps(function)
    def observed(*args: P.args, **kwargs: P.kwargs) -> T:
        result: T = function(*args, **kwargs) if _observing.get() else PLACEHOLDER
        return result

    return observed


@contextmanager
def unobserved() -> Iterator[None]:
    token = _observing.set(False)
    try:
        with unjudged():
            yield
    finally:
        _observing.reset(token)

"""Listings that are whole or an error, never silently short."""

from collections.abc import Callable, Iterator
from typing import Any

from harness.core.clients.http import ApiError

Row = dict[str, Any]


def listed(reply: Any, field: str) -> list[Row]:
    rows = reply.get(field) if isinstance(reply, dict) else None
    if not isinstance(rows, list):
        raise ApiError(f"The reply to a listing has no list under {field!r}")
    return rows


def every_page(page: Callable[[str | None], tuple[list[Row], str | None]]) -> Iterator[Row]:
    """`page` takes a cursor, None at first, and gives its rows and the next cursor."""
    cursor, followed = None, set()
    while True:
        rows, cursor = page(cursor)
        yield from rows
        if not cursor:
            return
        if cursor in followed:
            raise ApiError("A listing's pages lead in a circle")
        followed.add(cursor)

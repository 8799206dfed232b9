"""Our place in a container's log. It goes by the kubelet's timestamps, since rotation moves every offset."""

import re
from collections.abc import Iterable, Iterator

_STAMP = re.compile(rb"\n(\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d)) ")
_LONGEST_STAMP = 40


def _pieces(chunks: Iterable[bytes]) -> Iterator[tuple[bytes, int]]:
    """The stream with no stamp split. A piece that begins a line gets one newline before it, and says so."""
    held, lead = b"", 1
    for chunk in chunks:
        piece = b"\n" * lead + held + chunk
        before, newline, last = piece.rpartition(b"\n")
        unfinished = newline and len(last) < _LONGEST_STAMP and b" " not in last
        piece, held = (before + newline, last) if unfinished else (piece, b"")
        yield piece, lead
        lead = int(piece.endswith(b"\n"))


class LogCursor:
    def __init__(self) -> None:
        self.lost = False  # the place was rotated away, and with it perhaps lines that were never read
        self._stamp = b""  # the last one read; several lines may share it
        self._offset = 0  # bytes read since the start of its first line

    @property
    def query(self) -> dict[str, str | None]:
        """Asks for the log from a little before this place: the server goes by whole seconds."""
        return {"timestamps": "true", "sinceTime": re.sub(r"\.\d+", "", self._stamp.decode()) or None}

    def news(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """What the answer to `query` holds beyond this place, without its stamps."""
        seeking, skip = bool(self._stamp), self._offset
        for piece, lead in _pieces(chunks):
            if seeking:
                found = next((stamp for stamp in _STAMP.finditer(piece) if stamp[1] >= self._stamp), None)
                if found is None:
                    continue
                if found[1] != self._stamp:
                    self.lost, skip = True, 0
                piece, lead, seeking = piece[found.start() :], 1, False
            known = min(lead + skip, len(piece))
            skip -= known - lead
            # The last known byte stays, since a stamp is told by the newline before it.
            lead = min(known, 1)
            piece = piece[known - lead :]
            self._advance(piece, lead)
            yield _STAMP.sub(b"\n", piece)[lead:]

    def _advance(self, piece: bytes, lead: int) -> None:
        last = _STAMP.match(piece, max(0, piece.rfind(b"\n", 0, -1)))
        if last and last[1] != self._stamp:
            self._stamp, self._offset = last[1], len(piece) - piece.index(last[0]) - 1
        else:
            self._offset += len(piece) - lead

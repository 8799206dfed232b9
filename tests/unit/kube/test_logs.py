"""A pod's log through cuts and rotation."""

import itertools
import threading
from types import SimpleNamespace

from hypothesis import given, settings
from hypothesis import strategies as st

from harness.kube.api.log_cursor import LogCursor
from harness.kube.api.logs import HEAD_BYTES, TAIL_BYTES, LogExcerpt, PodLog


def stamped(lines):
    return [b"2030-01-01T00:00:%02d.%09dZ %s\n" % (tick // 3, tick % 3, text) for tick, text in lines]


def in_chunks(data, size):
    return [data[start : start + size] for start in range(0, len(data), size)]


@settings(derandomize=True, deadline=None, database=None, max_examples=500)
@given(
    ticks=st.lists(st.integers(0, 9), max_size=12).map(sorted),
    texts=st.lists(st.sampled_from([b"", b"x", b"a b", b"y" * 90, b"2030-01-01T00:00:09Z own"]), min_size=1),
    reads=st.lists(st.tuples(st.integers(0, 900), st.integers(1, 200)), max_size=6),
)
def test_however_streams_are_cut_each_byte_is_read_once(ticks, texts, reads):
    lines = [(tick, texts[number % len(texts)]) for number, tick in enumerate(ticks)]
    cursor, seen = LogCursor(), b""
    for cut_at, size in [*reads, (None, 64)]:
        since = (cursor.query["sinceTime"] or "").encode()
        served = b"".join(line for line in stamped(lines) if line[:19] >= since[:19])
        seen += b"".join(cursor.news(in_chunks(served[:cut_at], size)))
    assert seen == b"".join(text + b"\n" for _, text in lines)
    assert not cursor.lost


def test_after_a_rotation_the_new_file_is_read_whole_and_the_gap_is_known():
    old, new = stamped([(1, b"long " * 50)]), stamped([(2, b"short")])
    cursor = LogCursor()
    assert list(cursor.news(old)) == [b"long " * 50 + b"\n"]
    assert list(cursor.news(new)) == [b"short\n"]
    assert cursor.lost


def test_catching_up_while_the_stream_is_being_opened_reads_the_log_again():
    changed, opening, asked = threading.Condition(), threading.Event(), []

    def stream(path, silence, follow, **query):
        asked.append(follow)
        if len(asked) == 1:
            opening.set()
            with changed:
                changed.wait_for(lambda: log._catching_up, 30)
        chunks = itertools.repeat(b"") if follow == "false" else itertools.cycle(stamped([(1, b"chatter")]))
        return SimpleNamespace(read1=lambda size: next(chunks), close=lambda: None)

    with changed:
        log = PodLog(SimpleNamespace(stream=stream, timeout=0, outage=0), changed, "/pod", "main", print)
    opening.wait(30)
    log.catch_up()
    log.close()
    assert asked[:2] == ["true", "false"]
    assert log.gap is None


def test_an_event_is_found_across_chunks_and_after_a_progress_bar():
    excerpt = LogExcerpt()
    excerpt.add(b'50%|## | MLCONFORM {"event": ')
    excerpt.add(b'"done"}\n')
    assert excerpt.events == [{"event": "done"}]


def test_an_excerpt_stays_small_whatever_it_is_given():
    excerpt = LogExcerpt()
    for _ in range(1000):
        excerpt.add(b"x" * 65535 + b"\n")
    assert len(excerpt.text()) <= HEAD_BYTES + TAIL_BYTES
    assert "bytes cut" in excerpt.text()

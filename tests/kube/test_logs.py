"""A pod's log through cuts, rotation and floods."""

import itertools
import json
import re
import threading
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.measure import OURS, measure
from harness.kube.api.log_cursor import LogCursor
from harness.kube.api.logs import HEAD_BYTES, TAIL_BYTES, LogExcerpt, PodLog
from harness.lab.selfcheck import write_variant
from tests.front import front, reply
from tests.kube.helpers import QUICK, write_kubeconfig

CASE = """
from harness.core import Need, case, step
from harness.kube import Program

@case("LOG1", title="Its log is followed", needs=[Need.PODS], creates=["ConfigMap", "Pod"])
def test_log(pods):
    pod = pods.start("talker", Program("talker"))
    with step("The log shows what is awaited"):
        {wait}
    with step("The evidence is kept"):
        assert False
"""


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
    bookmark, seen = LogCursor(), b""
    for cut_at, size in [*reads, (None, 64)]:
        since = (bookmark.query["sinceTime"] or "").encode()
        served = b"".join(line for line in stamped(lines) if line[:19] >= since[:19])
        seen += b"".join(bookmark.news(in_chunks(served[:cut_at], size)))
    assert (seen, bookmark.lost) == (b"".join(text + b"\n" for _, text in lines), False)


def test_after_a_rotation_the_new_file_is_read_whole_and_the_gap_is_known():
    old, new = stamped([(1, b"long " * 50)]), stamped([(2, b"short")])
    bookmark = LogCursor()
    assert list(bookmark.news(old)) == [b"long " * 50 + b"\n"]
    assert (list(bookmark.news(new)), bookmark.lost) == ([b"short\n"], True)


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
    assert (asked[:2], log.gap) == (["true", "false"], None)


def test_an_event_is_found_across_chunks_and_after_a_progress_bar():
    excerpt = LogExcerpt()
    excerpt.add(b'50%|## | MLCONFORM {"event": ')
    excerpt.add(b'"done"}\n')
    assert excerpt.events == [{"event": "done"}]


def test_an_excerpt_stays_small_whatever_it_is_given():
    excerpt = LogExcerpt()
    for _ in range(1000):
        excerpt.add(b"x" * 65535 + b"\n")
    assert (len(excerpt.text()) <= HEAD_BYTES + TAIL_BYTES, "bytes cut" in excerpt.text()) == (True, True)


def talking(folder, script, wait='pod.wait_event("done", "its last line")'):
    """Target changes that add LOG1, whose pod runs this script and then stays."""
    files = {
        "cases/own/test_log1.py": CASE.format(wait=wait),
        "payloads/talker.py": f"import os, signal, time\nfrom . import events\n{script}\n"
        "signal.signal(signal.SIGTERM, lambda *_: events.stop())\nsignal.pause()\n",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_text(text)
    return QUICK | {"extensions": str(folder)}


@pytest.mark.lab
@pytest.mark.full
def test_a_gibibyte_from_a_real_pod_is_cut_without_being_held(lab, tmp_path):
    # The kubelet itself drops lines as it rotates, so the pod goes on until a gibibyte has arrived.
    flood = "for _ in range(3072):\n    os.write(1, (b'x' * 8191 + b'\\n') * 128)\n    time.sleep(0.01)"
    wait = 'pod.wait_in_log("a flood", lambda: pod.log.excerpt.size > 2**30 + 2**20)'
    target = write_variant(lab, talking(tmp_path / "own", flood, wait), tmp_path)
    ran = measure([*OURS, "run", "LOG1", "--target", target, "--out", tmp_path / "out"])
    (case,) = json.loads((tmp_path / "out/report.json").read_text())["cases"]
    assert case["failed_step"] == "The evidence is kept", case["reason"]
    (kept,) = (tmp_path / "out/evidence/LOG1").glob("*.log")
    cut = re.search(r"\[\.\.\. ([\d,]+) bytes cut", kept.read_text())
    assert int(cut[1].replace(",", "")) > 2**30
    assert kept.stat().st_size <= HEAD_BYTES + TAIL_BYTES
    assert ran.peak_mib < 200


@pytest.mark.lab
@pytest.mark.parametrize(("size", "verdict"), [(10, "fail"), (2 * 2**20, "error")])
def test_a_missing_line_is_a_failure_only_in_a_whole_log(mlconform, tmp_path, size, verdict):
    changes = talking(tmp_path / "own", f"print('x' * {size})\nraise SystemExit(1)")
    case = mlconform("run", "LOG1", target=changes).case("LOG1")
    assert (case["verdict"], "exited with 1" in case["reason"]) == (verdict, True), case["reason"]


@pytest.mark.lab
def test_a_silent_log_stream_cannot_fail_a_wait(mlconform, lab, tmp_path):
    changes = talking(tmp_path / "own", "events.emit('done')") | {"timeouts": {"cluster": {"payload": 5}}}
    with front(lab, lambda head: "follow=true" in head and reply(200, "")) as url:
        changes["cluster"] = changes["cluster"] | write_kubeconfig(lab, tmp_path / "config", {"server": url})
        case = mlconform("run", "LOG1", target=changes).case("LOG1")
    assert case["failed_step"] == "The evidence is kept", case["reason"]

"""The vendor's own evidence. A file of test results is read as the programme's validator will read it."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

from harness.core.errors import UsageError
from harness.core.support.files import read_text

VENDOR_FOLDER = "vendor"
MAX_RESULTS_BYTES = 32 * 2**20
# What the validator looks for in a file of results that is cited with no #name.
_UPSTREAM_TESTS = {
    "secure_accelerator_access": "TestSecureAcceleratorAccess",
    "gang_scheduling": "TestGangScheduling",
    "cluster_autoscaling": "TestAcceleratorClusterAutoscaling",
}


class Uncitable(Exception):
    """The programme would reject the submission for citing this."""


@dataclass(frozen=True)
class Citation:
    text: str
    """As PRODUCT.yaml gives it."""
    source: Path | None = None
    copy: PurePosixPath | None = None


def cite(text: str, folder: Path, requirement: str) -> Citation:
    """A URL as it is, or a file under `folder`, which is copied into the submission."""
    if text.startswith(("https://", "http://")):
        return Citation(text)
    name, mark, test = text.removeprefix("file://").replace("\\", "/").partition("#")
    source = (folder / name).resolve() if "\0" not in name else folder
    if not source.is_file() or not source.is_relative_to(folder.resolve()):
        raise Uncitable(
            f"is neither a URL nor a file in {folder}. Put the file beside this one, or below it."
        )
    copy = PurePosixPath(VENDOR_FOLDER, source.relative_to(folder.resolve()))
    if source.name in _READERS:
        _check_results(source, test or _UPSTREAM_TESTS.get(requirement))
    return Citation(f"{copy}{mark}{test}", source, copy)


def _junit(text: str) -> Iterator[tuple[str, str]]:
    for case in ElementTree.fromstring(text).iter("testcase"):
        tags = {child.tag for child in case}
        outcome = "fail" if tags & {"failure", "error"} else "skip" if "skipped" in tags else "pass"
        yield case.get("name", ""), outcome


def _go_test_json(text: str) -> Iterator[tuple[str, str]]:
    for event in (json.loads(line) for line in text.splitlines() if line.startswith("{")):
        # A failure with no test's name is the package's.
        if event.get("Action") == "fail" or (event.get("Action") in ("pass", "skip") and event.get("Test")):
            yield str(event.get("Test", "the package")), event["Action"]


def _go_test_log(text: str) -> Iterator[tuple[str, str]]:
    for outcome, name in re.findall(r"^[ \t]*--- (PASS|FAIL|SKIP): (\S+)", text, re.MULTILINE):
        yield name, outcome.lower()


_READERS = {"junit.xml": _junit, "results.json": _go_test_json, "e2e.log": _go_test_log}


def _check_results(file: Path, wanted: str | None) -> None:
    try:
        results = list(_READERS[file.name](read_text(file, MAX_RESULTS_BYTES)))
    except UsageError as error:
        raise Uncitable(str(error)) from None
    except (ElementTree.ParseError, ValueError, RecursionError) as error:
        raise Uncitable(f"{file} cannot be parsed: {error}. Cite the file as the tests wrote it.") from None
    if not results:
        raise Uncitable(f"{file} holds no test. Cite the file as the tests wrote it.")
    if failed := [name for name, outcome in results if outcome == "fail"]:
        raise Uncitable(
            f"{failed[0]} failed in {file}, and one failure rejects a submission. Cite a clean run."
        )
    last = dict(results)
    own = [last[wanted]] if wanted in last else [last[name] for name in last if name.startswith(f"{wanted}/")]
    if wanted and "pass" not in own:
        state = "was skipped" if own else "is not"
        raise Uncitable(f"{wanted} {state} in {file}. Name a test that passed, as {file.name}#Name.")

"""The signed statement about a run: making it, and holding a folder against it."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import VerificationError

from harness.core.errors import UsageError
from harness.core.support.files import write_atomically
from harness.signing.folder import NOT_A_FILE, differences, digests
from harness.signing.keys import load_signer, load_verifier

ENVELOPE_FILE = "signature.json"
PREDICATE_TYPE = "https://mlconform.dev/run/v1"
MAX_ENVELOPE_BYTES = 64 * 2**20
_PAYLOAD_TYPE = "application/vnd.in-toto+json"
_STATEMENT_TYPE = "https://in-toto.io/Statement/v1"


@dataclass(frozen=True)
class Verification:
    problems: list[str]
    files: int = 0
    predicate: dict[str, Any] = field(default_factory=dict)


def _spelled(envelope: Envelope) -> str:
    return json.dumps(envelope.to_dict(), sort_keys=True)


def sign_folder(folder: Path, key: Path, predicate: dict[str, Any]) -> int:
    """Write the envelope into the folder, and return how many files it covers."""
    signer = load_signer(key)
    if key.resolve().is_relative_to(folder.resolve()):
        raise UsageError(f"{key}: is in the folder that you are about to hand over. Move it out.")
    files = digests(folder, but=ENVELOPE_FILE)
    if odd := next((name for name, digest in files.items() if digest == NOT_A_FILE), None):
        raise UsageError(f"{folder / odd}: is {NOT_A_FILE}. Remove it, or put a copy in place of the link.")
    statement = {
        "_type": _STATEMENT_TYPE,
        "subject": [{"name": name, "digest": {"sha256": digest}} for name, digest in files.items()],
        "predicateType": PREDICATE_TYPE,
        "predicate": predicate,
    }
    envelope = Envelope(json.dumps(statement).encode(), _PAYLOAD_TYPE, {})
    envelope.sign(signer)
    try:
        write_atomically(folder / ENVELOPE_FILE, _spelled(envelope))
    except OSError as error:
        raise UsageError(f"{folder}: cannot be written: {error.strerror}. Sign a copy of it.") from None
    return len(files)


def _read_envelope(file: Path) -> Envelope | None:
    """None unless it is spelled as `sign` spells it: JSON and base64 both have bytes that no signature covers."""
    try:
        with file.open("rb") as opened:
            raw = opened.read(MAX_ENVELOPE_BYTES)
    except OSError as error:
        raise UsageError(f"{file}: cannot be read: {error.strerror}. Check its permissions.") from None
    try:
        envelope = Envelope.from_dict(json.loads(raw))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None
    return envelope if envelope.payload_type == _PAYLOAD_TYPE and _spelled(envelope).encode() == raw else None


def verify_folder(folder: Path, key: Path) -> Verification:
    verifier, file = load_verifier(key), folder / ENVELOPE_FILE
    if not file.is_file():
        return Verification([f"removed: {ENVELOPE_FILE}, or the folder was never signed"])
    if (envelope := _read_envelope(file)) is None:
        return Verification([f"changed: {ENVELOPE_FILE} is not as `mlconform sign` wrote it"])
    try:
        envelope.verify([verifier], threshold=1)
    except VerificationError:
        return Verification([f"changed: {ENVELOPE_FILE}, or it was signed with another key than {key}"])
    statement = json.loads(envelope.payload)
    if statement.get("predicateType") != PREDICATE_TYPE:
        return Verification([f"changed: {ENVELOPE_FILE} is a statement about something other than a run"])
    signed = {subject["name"]: subject["digest"]["sha256"] for subject in statement["subject"]}
    problems = differences(signed, digests(folder, but=ENVELOPE_FILE))
    return Verification(problems, len(signed), statement["predicate"])

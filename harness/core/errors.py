"""The ways in which a case or a command ends early. Each maps to one verdict or exit code."""

from enum import StrEnum


class UsageError(Exception):
    """Bad input from the user. The message names the file, the key and the fix. Exit 2."""


class Failure(AssertionError):
    """Raise it when the platform was seen to do something wrong. The verdict is `fail`.

    The message gives the cause. The report shows `expected` and `observed` beside it.
    """

    def __init__(self, message: str, *, expected: object = None, observed: object = None) -> None:
        super().__init__(message)
        self.expected = expected
        self.observed = observed


class Inconclusive(Exception):
    """Raise it when the case could not tell. The verdict is `error`, and the run exits 3.

    The message says what stood in the way. `code` becomes the result's `reason_code`.
    """

    def __init__(self, message: str, *, code: str = "inconclusive") -> None:
        super().__init__(message)
        self.code = code


class Missing(StrEnum):
    """Why a case was skipped, for `Skip` and `absent`. It becomes the result's `reason_code`."""

    ABSENT = "absent"
    NOT_CONFIGURED = "not_configured"
    NO_CREDENTIALS = "no_credentials"
    NO_PERMISSION = "no_permission"
    UNSUPPORTED = "unsupported"
    UNSAFE = "unsafe"


class Skip(Exception):
    """Raise it when something that the case needs is known to be missing. The verdict is `skip`.

    `missing` says what, and `remedy` is a sentence on how to get it, as in
    `Skip(Missing.NOT_CONFIGURED, "The target names no bucket", "Set acme.bucket.")`. Prefer `needs` where a
    probe can tell, since `doctor` then shows it before a run.
    """

    def __init__(self, why: Missing, missing: str, remedy: str) -> None:
        super().__init__(f"{missing.rstrip('.')}. {remedy}")
        self.why = why

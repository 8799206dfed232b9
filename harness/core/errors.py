"""The ways in which a case or a command ends early. Each maps to one verdict or exit code."""

from enum import StrEnum


class UsageError(Exception):
    """Bad input from the user. The message names the file, the key and the fix. Exit 2."""


class Failure(AssertionError):
    """The platform was seen to do something wrong: verdict `fail`."""

    def __init__(self, message: str, *, expected: object = None, observed: object = None) -> None:
        super().__init__(message)
        self.expected = expected
        self.observed = observed


class Inconclusive(Exception):
    """The harness could not judge: verdict `error`."""

    def __init__(self, message: str, *, code: str = "inconclusive") -> None:
        super().__init__(message)
        self.code = code


class Missing(StrEnum):
    """Why a case was skipped."""

    ABSENT = "absent"
    NOT_CONFIGURED = "not_configured"
    NO_CREDENTIALS = "no_credentials"
    NO_PERMISSION = "no_permission"
    UNSUPPORTED = "unsupported"
    UNSAFE = "unsafe"


class Skip(Exception):
    """Something that the case needs is known to be missing: verdict `skip`."""

    def __init__(self, why: Missing, missing: str, remedy: str) -> None:
        super().__init__(f"{missing.rstrip('.')}. {remedy}")
        self.why = why

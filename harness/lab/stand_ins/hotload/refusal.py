"""The API's errors."""

_CODES = {
    "invalid_argument": (3, 400),
    "not_found": (5, 404),
    "already_exists": (6, 409),
    "failed_precondition": (9, 400),
    "unimplemented": (12, 501),
    "internal": (13, 500),
    "unavailable": (14, 503),
    "unauthenticated": (16, 401),
}


class Refusal(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.number, self.status = _CODES[code]


def require(condition: object, message: str, code: str = "invalid_argument") -> None:
    if not condition:
        raise Refusal(code, message)

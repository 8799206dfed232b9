"""Protocol buffers, for messages made only of strings and other messages, as the kubelet's DRA calls are."""

from collections import defaultdict


def encode(*fields: tuple[int, str | bytes]) -> bytes:
    message = b""
    for number, value in fields:
        content = value.encode() if isinstance(value, str) else value
        message += _varint(number << 3 | 2) + _varint(len(content)) + content
    return message


def decode(message: bytes) -> defaultdict[int, list[bytes]]:
    """Each field's values. Integer fields are passed over."""
    fields: defaultdict[int, list[bytes]] = defaultdict(list)
    while message:
        key, message = _take_varint(message)
        size, message = _take_varint(message)
        if key & 7 == 2:
            fields[key >> 3].append(message[:size])
            message = message[size:]
    return fields


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)


def _take_varint(message: bytes) -> tuple[int, bytes]:
    if message[0] < 0x80:
        return message[0], message[1:]
    high, rest = _take_varint(message[1:])
    return high << 7 | message[0] & 0x7F, rest

"""Reads and writes pieces by the manual's layout, so that a real one can stand for a fleet's."""
import dataclasses
import io
import struct
import zlib
from pathlib import Path


@dataclasses.dataclass
class Part:
    pieces: int
    start: int
    end: int
    recorded_ms: int
    hosts: list[bytes]
    labels: dict[str, str]
    build_id: str
    names: list[str]
    counts: bytes


def get_number(data: io.BytesIO) -> int:
    value, shift = 0, 0
    while (byte := data.read(1)[0]) >= 0x80:
        value, shift = value | (byte & 0x7f) << shift, shift + 7
    return value | byte << shift


def get_text(data: io.BytesIO) -> str:
    return b"".join(iter(lambda: data.read(1), b"\0")).decode()


def read_parts(path: Path) -> list[Part]:
    data = io.BytesIO(path.read_bytes()[28:])
    for _ in range(get_number(data)):
        data.read(8), get_number(data), get_number(data)
    return [Part(get_number(data), get_number(data), get_number(data), get_number(data),
                 [data.read(8) for _ in range(get_number(data))],
                 dict(get_text(data).split("=", 1) for _ in range(get_number(data))),
                 get_text(data), [get_text(data) for _ in range(get_number(data))],
                 data.read(get_number(data))) for _ in range(get_number(data))]


def number(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7f | 0x80]) + number(value >> 7)


def texts(words: list[str]) -> bytes:
    return number(len(words)) + b"".join(word.encode() + b"\0" for word in words)


def sealed(data: bytes) -> bytes:
    return data + struct.pack("<I", zlib.crc32(data))


def forge(parts: list[Part], host: int, sequence: int, start: int, **labels: str) -> bytes:
    """Those counts, as the ten minutes from `start` on the host `node-HOST`."""
    data = (b"P2BPIECE" + struct.pack("<IQQ", 1, start, 1) + number(1) + struct.pack("<Q", host)
            + number(sequence) + number(1) + number(len(parts)))
    for part in parts:
        own = {"host": f"node-{host}", **labels} if part.names else {}
        data += (b"".join(map(number, (1, start, start + 600, 10000, 1))) + struct.pack("<Q", host)
                 + texts(sorted(f"{key}={value}" for key, value in own.items()))
                 + part.build_id.encode() + b"\0" + texts(part.names) + number(len(part.counts))
                 + part.counts)
    return sealed(data)

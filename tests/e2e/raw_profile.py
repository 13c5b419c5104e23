"""Reads profile.p2b by the layout in docs/formats.md, with none of the product's code."""
import io
import itertools
from pathlib import Path


def read(path):
    """The version, the counters, and each binary's fields. Offsets stay coded."""
    stream = io.BytesIO(Path(path).read_bytes()[8:-4])
    version = int.from_bytes(stream.read(4), "little")

    def number():
        byte = stream.read(1)[0]
        return byte if byte < 0x80 else byte - 0x80 + (number() << 7)

    def text():
        return b"".join(itertools.takewhile(b"\0".__ne__, iter(lambda: stream.read(1), b"")))

    def rows(width):
        return [[number() for _ in range(width)] for _ in range(number())]

    def plain_samples():
        return rows(3) if version >= 3 else [[*row, 0] for row in rows(2)]

    def traces():
        return rows(7) if version >= 3 else [[*row, 0, int(row[3] == 1)] for row in rows(5)]

    def binary():
        return {"id": [text(), *(number() for _ in range(5))],
                "paths": [text() for _ in range(number())], "samples": number(),
                "traces": traces(), "plain": plain_samples(),
                "contexts": [number(), rows(2), rows(5), rows(5)] if version >= 2
                else [0, [], [], []],
                **({"worth": [number(), number()], "control": rows(3), "presummed": number(),
                    "stacks": number()}
                   if version >= 3 else {})}

    counters = {text().decode(): number() for _ in range(number())}
    binaries = [binary() for _ in range(number())]
    assert not stream.read()
    return version, counters, binaries

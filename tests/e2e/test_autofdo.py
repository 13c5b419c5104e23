"""AutoFDO profiles beside create_gcov's, whose own files are too old a form for GCC 12."""
import io
import re
import struct
from pathlib import Path

import compiling
from converting import CONVERT
from harness import build, run


def ours(path):
    """Counts by (function, line, inlined function, line, ..., and perhaps a call's target)."""
    stream, found = io.BytesIO(Path(path).read_bytes()), {}

    def take(form):
        return struct.unpack(f"<{form}", stream.read(struct.calcsize(f"<{form}")))

    def read_instance(place):
        name, lines, callees = take("III")
        for _ in range(lines):
            key, targets, count = take("IIQ")
            found[*place, names[name], key >> 16] = count
            for _, target, count in [take("IQQ") for _ in range(targets)]:
                found[*place, names[name], key >> 16, names[target]] = count
        for _ in range(callees):
            read_instance((*place, names[name], take("I")[0] >> 16))

    names = [stream.read(take("I")[0])[:-1].decode() for _ in range(take("6I")[-1])]
    for _ in range(take("3I")[-1]):
        take("Q")
        read_instance(())
    return found


def theirs(path):
    """The same, with discriminators folded as GCC 12 needs."""
    found, place = {}, []
    for line in run("dump_gcov", path, "-gcov_version=2").stdout.splitlines():
        depth = len(line) - len(line.lstrip())
        if not depth:
            place = [line.split()[0]]
            continue
        position, first, *rest = line.split()
        place[depth - 1:] = [int(re.match(r"\d+", position)[0])]
        if not first.isdigit():
            place.append(first)
            continue
        found[*place, ] = max(found.get((*place, ), 0), int(first))
        for target, count in (word.split(":") for word in rest):
            found[*place, target] = int(count)
    return found


def test_counts_equal_create_gcovs():
    # It reads no DWARF 5, and wants the code at the file's start.
    app = build("app", "callers.c", "-gdwarf-4", "-no-pie", "-Wl,-z,noseparate-code")
    compiling.record(app, depth=1000)
    run(CONVERT, "-p", "perf.data", "--format=gcc", "-o", "app.afdo", app)
    run("create_gcov", f"--binary={app}", "--profile=perf.data", "--gcov=theirs", "-gcov_version=2")
    own, peer = ({place: count for place, count in counts.items() if count}
                 for counts in (ours("app.afdo"), theirs("theirs")))
    # A stack that starts at the indirect call has no run before it, and we count it for the line.
    peer["main", 4] = max(peer["main", 4], peer["main", 4, "left"] + peer["main", 4, "right"])
    assert own.items() <= peer.items() and {("left", 2, "inlined", 2),
                                            ("main", 4, "left")} <= {*own}
    # We leave out the targets of direct calls, which GCC would take for an indirect call's.
    assert all(isinstance(place[-1], str) and place[:2] != ("main", 4)
               for place in peer.keys() - own)

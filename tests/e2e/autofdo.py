"""Reads AutoFDO files, and asks GCC what it made of them."""
import collections
import io
import re
import struct
from pathlib import Path

from harness import from_conda_forge, run


class Profile:
    """`counts` is by (function, position, inlined function, position, ..., and perhaps a call's
    target). A position is a line's offset and a discriminator."""

    def __init__(self, path):
        self.stream, self.counts = io.BytesIO(Path(path).read_bytes()), {}
        self.version = self.take("3I")[1]
        if self.version == 3:
            *self.summary, rows = self.take("I6Q")[1:]
            self.cutoffs = [self.take("IQQ") for _ in range(rows)]
        self.names = [self.take_name()
                      for _ in range(self.take("4I" if self.version == 3 else "3I")[-1])]
        for _ in range(self.take("3I")[-1]):
            self.take("QQ" if self.version == 3 else "Q")
            self.take_instance(())
        assert self.take("3I") == (0xae000000, 0, 0)

    def take(self, form):
        return struct.unpack(f"<{form}", self.stream.read(struct.calcsize(f"<{form}")))

    def take_name(self):
        name = self.stream.read(self.take("I")[0] * (4 if self.version == 1 else 1))
        self.take("I" if self.version == 3 else "")
        return name.rstrip(b"\0").decode()

    def take_instance(self, callers):
        name, lines, callees = self.take("III")
        function = (*callers, self.names[name])
        for _ in range(lines):
            key, targets, count = self.take("IIQ")
            self.counts[*function, divmod(key, 1 << 16)] = count
            for _, target, count in [self.take("IQQ") for _ in range(targets)]:
                self.counts[*function, divmod(key, 1 << 16), self.names[target]] = count
        for _ in range(callees):
            self.take_instance((*function, divmod(self.take("I")[0], 1 << 16)))

    def blocks(self, function, offset):
        """The counts of one line, by discriminator."""
        return {place[1][1]: count for place, count in self.counts.items()
                if len(place) == 2 and place[0] == function and place[1][0] == offset}


def gcc(version, driver="gcc"):
    """Debian's GCC 12, or another from conda-forge, which is installed when first needed."""
    if version == 12:
        return f"{driver}-12"
    return from_conda_forge(f"gcc/{version}", f"gxx_impl_linux-64={version}",
                            f"bin/x86_64-conda-linux-gnu-{driver}")


def calls_counted(compiler, profile, *arguments):
    """By function and callee: how often GCC holds that call to run, once it has the profile."""
    run(compiler, "-O2", "-g", f"-fauto-profile={profile}", "-fdump-tree-optimized=dump", "-c",
        *arguments)
    calls = collections.defaultdict(collections.Counter)
    for line in Path("dump").read_text().splitlines():
        if line.startswith(";; Function"):
            function = re.search(r"\(([^ ]+), funcdef_no", line)[1]
        elif line.startswith("  <bb "):
            # A "local count" is a guess.
            count = int(re.search(r"\[count: (\d+)|$", line)[1] or 0)
        elif call := re.search(r" (often|rare) \(.*;", line):
            calls[function][call[1]] += count
    return calls

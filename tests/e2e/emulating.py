"""Cross-compiles programs for AArch64, and traces them under QEMU."""
import collections
import re
from pathlib import Path

import harness
from harness import run

GCC, GXX = "aarch64-linux-gnu-gcc", "aarch64-linux-gnu-g++"
PID = 7


def build(output, compiler, *arguments):
    target = ["--target=aarch64-linux-gnu", "-fuse-ld=lld"] if "clang" in compiler else []
    return harness.build(output, *arguments, *target, compiler=compiler)


class Trace:
    """Every instruction of one run, at the addresses where it ran."""

    def __init__(self, app, *arguments, limit=400_000):
        self.app = app
        log = Path(f"{app}.log")
        run("sh", "-c", f'"$@" 3>&1 >/dev/null | head -n {limit} >{log}', "sh", "qemu-aarch64",
            "-L",
            "/usr/aarch64-linux-gnu", "-singlestep", "-d", "exec,nochain,page", "-D", "/dev/fd/3",
            app,
            *arguments)
        text = log.read_text()
        log.unlink()
        self.steps = [int(pc, 16) for pc in re.findall(r"^Trace.*?/(\w+)/", text, re.M)]
        self.branches = [(pc, to) for pc, to in zip(self.steps, self.steps[1:]) if to != pc + 4]
        self.segments = [[int(word, 16) for word in row] for row in re.findall(
            r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", run("readelf", "-lW", app).stdout)]
        self.bias = (int(re.search(r"start_code +(\w+)", text)[1], 16)
                     - min(start for _, start, _ in self.segments))

    def mappings(self, page=4096):
        """The start, size and offset of each, from a kernel with pages of that size."""
        return [(self.bias + start - start % page, -(-(start % page + size) // page) * page,
                 offset - start % page) for offset, start, size in self.segments]

    def linked(self, address):
        inside = any(0 <= address - self.bias - start < size for _, start, size in self.segments)
        return address - self.bias if inside else 0

    def write_script(self, path, page=4096, depth=32):
        """As stacks that overlap by one entry, so that every range is in one."""
        lines = [f"PERF_RECORD_MMAP2 {PID}/{PID}: [{start:#x}({size:#x}) @ {offset:#x} "
                 f"00:00 0 0]: r-xp {self.app}" for start, size, offset in self.mappings(page)]
        for stack in self.stacks(depth):
            lines.append(f" {stack[-1][1]:x} " + "".join(f" {source:#x}/{target:#x}/P/-/-/0 "
                                                         for source, target in reversed(stack)))
        Path(path).write_text("\n".join(lines) + "\n")

    def stacks(self, depth=32):
        return [self.branches[first:first + depth]
                for first in range(0, len(self.branches) - 1, depth - 1)]

    def write_preagg(self, path):
        """The same stacks as BOLT's T records."""
        records = collections.Counter()
        for stack in self.stacks():
            ends = [f"{self.linked(end):x}" for entry in stack for end in entry] + ["f" * 16]
            records.update(tuple(ends[i:i + 3]) for i in range(0, 2 * len(stack), 2))
        Path(path).write_text("".join(f"T {' '.join(key)} {count}\n"
                                      for key, count in records.items() if key[:2] != ("0", "0")))


# Counts each taken branch with the source of the next, from QEMU's log of every instruction.
COUNTER = r"""
function number(text,    i, value) {
    if (text in numbers) return numbers[text]
    for (i = 1; i <= length(text); i++)
        value = value * 16 + index("123456789abcdef", substr(text, i, 1))
    return numbers[text] = value
}
/^start_code/ { sub(/.*0x/, ""); print "start", $0 }
/^Trace/ {
    if (number($2) != number(pc) + 4) {
        if (source) counts[source " " target " " pc]++
        source = pc; target = $2
    }
    pc = $2
}
END { for (key in counts) print key, counts[key] }
"""


def count_whole_run(app, path, *arguments, stdin):
    """Writes BOLT's T records for all of a run, which is too long to keep."""
    with open(stdin) as source:
        text = run("sh", "-c", '"$@" 3>&1 >/dev/null | awk -F/ "$0"', COUNTER, "qemu-aarch64", "-L",
                   "/usr/aarch64-linux-gnu", "-singlestep", "-d", "exec,nochain,page", "-D",
                   "/dev/fd/3", app, *arguments, stdin=source, timeout=1200).stdout
    (_, start), *rows = (line.split() for line in text.splitlines())
    first, size = (int(word, 16) for word in re.search(
        r"LOAD +\w+ (\w+) \w+ (\w+) \w+ R E", run("readelf", "-lW", app).stdout).groups())
    with open(path, "w") as output:
        for *addresses, count in rows:
            offsets = (int(address, 16) - int(start, 16) for address in addresses)
            ends = [first + offset if 0 <= offset < size else 0 for offset in offsets]
            if ends[0] or ends[1]:
                print("T", *(f"{end:x}" for end in ends), count, file=output)

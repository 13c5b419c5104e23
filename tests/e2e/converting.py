"""Runs p2b-convert and its peers."""
import collections
import json
from pathlib import Path

from harness import BUILD, fdata_lines, run

CONVERT, REPORT = BUILD / "p2b-convert", BUILD / "p2b-report"


def perf2bolt(*arguments, version=22):
    # Before version 20 it knows its job by that exact name, which perf2bolt-19 is not.
    return run(f"/usr/lib/llvm-{version}/bin/perf2bolt", *arguments)


def convert(*arguments, **options):
    """The bytes of the .fdata."""
    run(CONVERT, "-o", "out.fdata", *arguments, **options)
    return Path("out.fdata").read_bytes()


def refusal(*arguments, **options):
    return run(CONVERT, *arguments, status=1, **options).stderr


def summary_of(*arguments, **options):
    Path("out.p2b").unlink(missing_ok=True)
    run(CONVERT, "--summary", "summary.json", "-o", "out.p2b", *arguments, **options)
    return json.loads(Path("summary.json").read_text())


def counts(path):
    """By edge, or by place for plain samples."""
    total = collections.Counter()
    for fields in fdata_lines(path):
        if len(fields) > 1:
            total[" ".join(fields[:6 if len(fields) > 4 else 3])] += int(fields[-1])
    return total

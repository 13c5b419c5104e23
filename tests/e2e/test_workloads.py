"""Real programs are recorded, optimised as we suggest, and still give their results."""
import re

import pytest

from harness import BUILD, run, shared_folder


@pytest.fixture(params=["sqlite", *(pytest.param(name, marks=pytest.mark.slow)
                                    for name in ("python", "clang"))])
def workload(request):
    folder = shared_folder() / "workloads" / request.param
    binary = BUILD / "workloads" / request.param
    if not binary.exists():
        run(folder / "make.sh", binary.parent, timeout=900)
    return folder / "run.sh", binary


def test_record_optimise_and_run(record, workload):
    script, binary = workload
    checksum = run(script, binary, "train").stdout
    output = record(script, binary, "train")
    assert output.stdout == checksum and checksum.startswith("checksum ")
    assert output.summary["binaries"][0]["name"] == binary.name
    log = run("sh", "-c", output.suggested_command(), timeout=900)
    assert "have non-empty execution profile" in log.stdout
    assert "stale" not in log.stdout + log.stderr
    assert run(script, f"./{binary.name}.bolt", "train").stdout == checksum


@pytest.mark.slow
def test_windows_agree_with_single_stepping(workload):
    script, binary = workload
    log = run(BUILD / "compare_windows", 70000, 1024, 20000, script, binary, "train").stdout
    assert int(re.search(r"agreed: (\d+) branches", log)[1]) >= 70000

"""AutoFDO for a kernel, from plain samples."""
import pytest

from arm_guest import OLDEST_CPU, Guest
from kernels import with_pages_of

from harness import run

WORK = """for turn in $(seq 150); do cat /proc/self/stat | wc >file; ls -l /bin >file; done
dd if=/dev/zero bs=1 count=200000 2>/dev/null | dd of=file bs=1 2>/dev/null"""


def instructions_for_work(guest):
    """In thousands of millions, with the programs' own."""
    before, after = guest.shell(f"cat /proc/uptime; for _ in 1 2 3; do {WORK}; done; "
                                "cat /proc/uptime").stdout.split()[::2]
    return float(after) - float(before)


@pytest.mark.slow
def test_a_kernel_is_rebuilt_with_its_profile_and_boots(tmp_path):
    first = with_pages_of(64)
    with Guest(tmp_path / "first", OLDEST_CPU, first, counts_instructions=True) as guest:
        before = instructions_for_work(guest)
        output = guest.record("--kernel", "--vmlinux", first / "vmlinux", "--format=llvm", "-F",
                              50000, "sh", "-c", WORK)
    assert output.summary["source"] == "ip"
    profile = output.directory / "vmlinux.prof"
    assert "Function: vfs_write" in run("llvm-profdata-22", "show", "--sample", profile).stdout
    second = with_pages_of(64, "-rebuilt", f"-fprofile-sample-use={profile}")
    assert ".text.hot" in run("readelf", "-SW", second / "fs/read_write.o").stdout
    with Guest(tmp_path / "second", OLDEST_CPU, second, counts_instructions=True) as guest:
        after = instructions_for_work(guest)
    print(output.summary["samples"], f"{before:.2f} and {after:.2f} thousand million instructions")

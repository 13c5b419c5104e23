"""Input beyond a limit of docs/reference.md is refused, in little memory."""
import random
import struct
import subprocess
from pathlib import Path

import pytest

import perf_data
from converting import CONVERT
from harness import RECORD, run


def capped(*arguments, mebibytes=256, **options):
    """ASan reserves terabytes, so there `mebibytes` caps each allocation. Its cap on the total
    kills, and counts freed memory too, so that one lies far above."""
    if "libasan" in run("ldd", CONVERT).stdout:
        cap = ("env", "ASAN_OPTIONS=hard_rss_limit_mb=1024:allocator_may_return_null=1:"
               f"max_allocation_size_mb={mebibytes}")
    else:
        cap = ("prlimit", f"--as={mebibytes << 20}")
    return run(*cap, CONVERT, "-o", "out.fdata", *arguments, timeout=60, **options).stderr


def scattered_stacks(samples):
    generator = random.Random(1)
    return perf_data.recording([perf_data.mapping(0, 7, 0x1000, 1 << 30, 0, "/app")] + [
        perf_data.sample(1 + time, 7, 0x1000,
                         [(0x1000 + generator.getrandbits(29), 0x1000, 0) for _ in range(32)])
        for time in range(samples)])


def test_an_endless_line(hot):
    assert "16 MiB" in capped("-p", "/dev/stdin", hot, input="B " + "1" * (17 << 20), status=1)
    assert "/dev/zero:1: " in capped("-p", "/dev/zero", hot, status=1)


def test_endless_banners(hot):
    with subprocess.Popen(["yes"], stdout=subprocess.PIPE) as writer:
        assert "no format" in capped("-p", "-", hot, stdin=writer.stdout, status=1)
        writer.kill()


def test_a_record_that_unpacks_without_end():
    # Blocks of one repeated byte, which make records of an unknown kind.
    frame = struct.pack("<IBB", 0xfd2fb528, 0, 7 << 3) + (
        (128 << 10 << 3 | 2).to_bytes(3, "little") + b"\x78") * 16000 + bytes(2)
    Path("perf.data").write_bytes(perf_data.recording([perf_data.record(81, frame)]))
    assert "unpacks beyond the limit of 1 GiB" in capped("-p", "perf.data", "--format=p2b")


def test_a_raw_profile_too_large():
    with open("large.p2b", "wb") as file:
        file.write((Path(__file__).parents[1] / "data/version-1.p2b").read_bytes())
        file.truncate(5 << 30)
    assert "limit of 4 GiB" in capped("-p", "large.p2b", "--format=p2b", status=1)
    Path("p2b-out").mkdir()
    Path("large.p2b").rename("p2b-out/profile.p2b")
    assert "limit of 4 GiB" in run(RECORD, "--append", "true", status=125).stderr


@pytest.mark.parametrize("kind", ["perf.data", "fdata", "preagg"])
def test_tables_beyond_max_memory(hot, kind):
    line = "1 f{0:x} 0 1 g 0 0 1\n" if kind == "fdata" else "B {0:x} {1:x} 1 0\n"
    Path("input").write_bytes(
        scattered_stacks(5000) if kind == "perf.data" else
        "".join(line.format(0x1000 + i // 300 if kind == "preagg" else i, 0x1000 + i % 300)
                for i in range(90_000)).encode())
    assert "more than --max-memory (1 MiB)" in capped("-p", "input", "--max-memory=1M", hot,
                                                      status=1)
    assert not Path("out.fdata").exists()
    assert "max-memory" not in capped("-p", "input", hot, status=None)


def test_threads_that_end_for_lack_of_room_lose_nothing():
    Path("perf.data").write_bytes(scattered_stacks(26000))
    for jobs in (1, 4):
        run(CONVERT, "-p", "perf.data", "--format=p2b", "-o", f"{jobs}.p2b", "--max-memory=2G",
            f"--perfdata-jobs={jobs}")
    assert Path("1.p2b").read_bytes() == Path("4.p2b").read_bytes()
    assert Path("1.p2b").stat().st_size > 26000 * 32


def test_a_raw_profile_beyond_max_memory():
    Path("perf.data").write_bytes(scattered_stacks(2000))
    run(CONVERT, "-p", "perf.data", "-o", "large.p2b")
    with subprocess.Popen(["cat", "large.p2b"], stdout=subprocess.PIPE) as writer:
        for path in ("large.p2b", "-"):
            assert "more than --max-memory" in capped("-p", path, "--format=p2b", "--max-memory=1M",
                                                      stdin=writer.stdout, status=1)


def test_out_of_memory_leaves_the_earlier_output():
    # Their traces alone, at 40 bytes each, are a third more than the cap.
    Path("perf.data").write_bytes(scattered_stacks(52_000))
    Path("out.fdata").write_text("earlier")
    assert "out of memory; raise" in capped("-p", "perf.data", "--format=p2b", mebibytes=48,
                                            status=1)
    assert Path("out.fdata").read_text() == "earlier"


def test_scopes_nested_too_deeply():
    Path("deep.c").write_text("int main(void) " + "{ volatile int v = 0; " * 2100 + "}" * 2100)
    run("gcc", "-g", "-no-pie", "deep.c", "-o", "deep")
    start = run("nm", "deep").stdout.partition(" T main")[0][-16:]
    Path("input").write_text(f"S {start} 9\n")
    assert "limit of 2,000" in capped("-p", "input", "--format=llvm", "deep", status=1)


def test_a_module_whose_alignment_would_take_gigabytes():
    Path("m.s").write_text('.section .modinfo,"a"\n.asciz "name=m"\n.text\nf: ret\n')
    run("as", "m.s", "-o", "m.ko")
    module = bytearray(Path("m.ko").read_bytes())
    struct.pack_into("<Q", module, struct.unpack_from("<Q", module, 40)[0] + 64 + 48, 1 << 33)
    Path("m.ko").write_bytes(module)
    assert "damaged module" in capped("-p", "/dev/null", "m.ko", status=1)


def test_a_function_that_claims_gigabytes():
    Path("f.s").write_text(".globl _start\n_start: jmp _start\n.size _start, 0x7fffffff\n")
    run("gcc", "-nostdlib", "-static", "-Wl,-Ttext=0x401000", "f.s", "-o", "app")
    app = bytearray(Path("app").read_bytes())
    text = app.rindex(struct.pack("<QQ", 6, 0x401000))  # its header's flags and address
    struct.pack_into("<Q", app, text + 24, 0x7fffffff)
    Path("app").write_bytes(app)
    Path("input").write_text("B 401000 401000 5 0\n")
    assert "out of memory" not in capped("-p", "input", "app")

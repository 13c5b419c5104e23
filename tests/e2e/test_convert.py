"""p2b-convert in perf2bolt's place."""
import functools
import http.server
import itertools
import os
import re
import shutil
import threading
from pathlib import Path

import pytest

import perf_data
from converting import CONVERT, REPORT, convert, counts, perf2bolt, refusal, summary_of
from harness import Output, build, build_hot, build_id, record, run


def test_a_recording_of_ours_suits_the_other_tools(recorded):
    convert("-p", recorded.data, recorded.app)
    assert "matched build-id" in perf2bolt("-p", recorded.data, "-o", "theirs", recorded.app).stdout
    assert counts("out.fdata") == counts("theirs") and len(counts("theirs")) > 20
    assert counts("out.fdata").keys() <= counts(recorded.live / "app.fdata").keys()
    run("llvm-profgen-22", "--binary", recorded.app, "--perfdata", recorded.data, "--format=text",
        "--output=app.prof")
    assert re.search(r"^main:[1-9]", Path("app.prof").read_text(), re.M)


@pytest.mark.parametrize("words", [["--source=ip", "--tracker=perf"], ["--depth=5000"]])
def test_plain_samples_and_deep_stacks_in_a_perf_data(hot, words):
    record(*words, "--perf-data=perf.data", "sh", "-c", '"$0"; true', hot)
    convert("-p", "perf.data", "--summary=summary.json", hot)
    kind, error = ("samples", 0) if "--source=ip" in words else ("branches", 0.2)
    assert Output(".").binaries["hot"][kind] == pytest.approx(
        Output("p2b-out").binaries["hot"][kind], error)
    assert "hot_function" in run("perf", "script", "-i", "perf.data", "-F", "ip,sym").stdout


def test_spellings(recorded):
    data, app = recorded.data, recorded.app
    expected = convert("-p", data, app)
    for words in ([f"-p={data}", app], [app, "--perfdata", data, "-strict=0", "--pa=false"],
                  [f"-perfdata={data}", "--ignore-build-id", "-perfdata-jobs", 1, "--", app],
                  ["--p", data, "-profile-format=fdata", "--pid=0", app]):
        assert convert(*words) == expected
    for word in ("--ba", "-basic-events", "-nl", "--nl=1"):
        assert convert("-p", data, word, app).startswith(b"no_lbr")
    assert run(CONVERT, "-q", "-p", data, "-o", "-", app).stdout.encode() == expected


@pytest.mark.parametrize("words, complaint", [
    (["-w", "app"], "is a binary"), (["--format=binary"], "use extbinary"),
    (["--itrace=b"], "perf inject"), (["--frob"], "unrecognized option"),
    (["--pid=x"], "whole number"),
    (["--format=gcov"], "choose from"), (["--ba=2"], "no value but"), (["other"], "one binary"),
    (["-o", "no/such/place"], "No such file"), (["-o", "."], "is a directory"),
    (["-p", "a,missing.data"], "missing.data: No such file or directory"),
    (["-o", "app"], "is a binary"), (["--search=nowhere"], "No such file")])
def test_refusals_come_before_any_work(hot, words, complaint):
    os.mkfifo("a")  # reading it would never end
    shutil.copy(hot, "app")
    assert complaint in refusal("-p", "a", "-o", "out.fdata", "app", *words, timeout=20)


def test_several_formats_and_the_summary(recorded):
    run(CONVERT, "-p", recorded.data, "--format=fdata,preagg,p2b", "-o", "x.fdata",
        "--summary=summary.json", recorded.app)
    for name in ("x.preagg", "x.p2b", "x.fdata"):
        assert convert("-p", name, recorded.app) == Path("x.fdata").read_bytes()
    ours, live = Output("."), Output(recorded.directory)
    assert ours.summary["branches"] == live.summary["branches"]
    written = {"files": None, "checksums": None}
    assert {**ours.binaries["app"], **written} == {**live.binaries["app"], **written}


def test_the_sum_depends_on_neither_order_nor_jobs(recorded):
    run(CONVERT, "-p", recorded.data, "--format=fdata,preagg", "-o", "one", recorded.app)
    inputs = [str(recorded.data), "one.fdata", "one.preagg", str(recorded.directory)]
    results = {convert("-p", ",".join(order[:3]), "-p", order[3], f"--perfdata-jobs={jobs}",
                       recorded.app)
               for order, jobs in zip(itertools.permutations(inputs), itertools.cycle([1, 2, 7]))}
    assert len(results) == 1
    assert counts("out.fdata") == {edge: 4 * count for edge, count in counts("one.fdata").items()}
    Path("theirs").write_text(run("merge-fdata-22", "one.fdata", "one.fdata").stdout)
    for twice in (["-p", f"{recorded.data},{recorded.data}", recorded.app],
                  ["-p", "one.fdata,one.fdata"]):
        assert sorted(convert(*twice).splitlines()) == sorted(
            Path("theirs").read_bytes().splitlines())


def test_a_long_input_is_shared_among_threads(recorded):
    lines = run("perf", "script", "-i", recorded.data, "--show-mmap-events", "-F",
                "pid,ip,brstack").stdout.splitlines(keepends=True)
    samples = "".join(line for line in lines if "PERF_RECORD" not in line)
    times = 1_200_000 // samples.count("/0x") + 1
    Path("once").write_text("".join(lines))
    Path("long").write_text("".join(lines) + samples * (times - 1))
    convert("-p", "once", recorded.app)
    expected = {edge: times * count for edge, count in counts("out.fdata").items()}
    for jobs in (1, 4):
        convert("-p", "long", f"--perfdata-jobs={jobs}", recorded.app)
        assert counts("out.fdata") == expected and len(expected) > 5


def test_many_functions_are_decoded_alike_on_several_threads():
    app = build_hot("app", "hot_function", "-static")
    jumps = re.findall(r"^ +(\w+):\tj\w+ +([0-9a-f]+) <",
                       run("objdump", "-d", "--no-show-raw-insn", app).stdout, re.M)
    Path("all.preagg").write_text("".join(
        f"B {source} {target} 1 0\nF {source} {following} 1\n"
        for (source, target), (following, _) in itertools.pairwise(jumps)))
    assert len({convert("-p", "all.preagg", f"--perfdata-jobs={jobs}", app)
                for jobs in (1, 4)}) == 1
    functions = {edge.split()[1] for edge in counts("out.fdata")}
    assert len(functions) > 500 and any(".cold" in name for name in functions)


def test_a_thousand_raw_profiles(recorded):
    raw = recorded.directory / "profile.p2b"
    summary = summary_of(*["-p", raw] * 1000)
    assert summary["runs"] == 1000
    assert summary["branches"]["used"] == 1000 * Output(raw.parent).summary["branches"]["used"]


def test_fdata_keeps_odd_names_and_memory_events_but_never_mixes_kinds():
    Path("a").write_text("boltedcollection\n4 f 1 3 [unknown] 0 5\n2 odd\\ na\\\\me A 1 g 0 1 2\n")
    assert convert("-p", "a,a") == (
        b"boltedcollection\n1 odd\\ na\\\\me a 1 g 0 2 4\n4 f 1 3 [unknown] 0 10\n")
    Path("b").write_text("no_lbr cycles\n1 f 0 3\n")
    assert "cannot mix" in refusal("-p", "a,b", "-o", "out.fdata")


def recording_of(app, path, identity, *others):
    """Three samples at the start of hot_function."""
    address = int(re.search(r"(\w+) T hot_function", run("nm", app).stdout)[1], 16)
    Path("made.data").write_bytes(perf_data.recording(
        [perf_data.mapping(1, 5, 0x10000, 0x10000, 0, path), *others,
         *[perf_data.sample(2, 5, 0x10000 + address)] * 3], [(path, identity)] if identity else []))
    return "-p", "made.data"


THREE = b"no_lbr cycles:u\n1 hot_function 0 3\n"


@pytest.mark.parametrize("style", ["0x0123456789abcdef", "md5", "sha1", "0x" + "ab" * 32])
def test_a_renamed_file_matches_by_its_build_id(style):
    app = build_hot("app", "hot_function", f"-Wl,--build-id={style}")
    assert convert(*recording_of(app, "/elsewhere/server", build_id(app)), app) == THREE


def test_matching_by_name_only_where_ids_do_not_disagree(hot):
    assert convert(*recording_of(hot, "/elsewhere/hot", None), hot) == THREE
    words = recording_of(hot, "/elsewhere/hot", "12" * 20,
                         perf_data.mapping(1, 6, 0x1000, 0x1000, 0, "/lib/busy.so"),
                         *[perf_data.sample(2, 6, 0x1000)] * 9)
    complaint = refusal(*words, "-o", "never", hot)
    assert re.search(rf"{build_id(hot)}.*9 samples  /lib/busy.so.*3 samples  /elsewhere/hot "
                     rf"\(build ID {'12' * 20}.*likeliest is /elsewhere/hot", complaint, re.S)
    assert convert(*words, "--ignore-build-id", hot) == THREE


@pytest.fixture
def server():
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory="served")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.02,)).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


@pytest.mark.parametrize("code, symbols, words", [
    ("builds/deep/x", "builds/x.dbg", ["--search=builds"]),
    (".debug/.build-id/{split}/elf", ".debug/.build-id/{split}/debug", []),
    ("dbg/.build-id/{split}", "dbg/.build-id/{split}.debug", ["--debug-dir=dbg"]),
    ("served/buildid/{whole}/executable", "served/buildid/{whole}/debuginfo", [])])
def test_binaries_are_found_by_build_id(server, code, symbols, words):
    app = build_hot("app", "hot_function", "-Wl,--build-id=md5")
    whole = build_id(app)
    words = [*recording_of(app, "/gone/server", whole), "-o", "out", *words]
    environment = {"HOME": os.getcwd(), "DEBUGINFOD_URLS": server}
    for place, flag in ((code, "--strip-all"), (symbols, "--only-keep-debug")):
        path = Path(place.format(whole=whole, split=f"{whole[:2]}/{whole[2:]}"))
        path.parent.mkdir(parents=True, exist_ok=True)
        run("objcopy", flag, app, path)
    run(CONVERT, *words, env=environment)
    assert Path("out/server.fdata").read_bytes() == THREE


def test_a_file_at_the_recorded_path_is_not_trusted_for_its_name(hot):
    for identity in (None, "12" * 20):
        words = recording_of(hot, hot, identity)
        assert "no binary got a profile" in refusal(*words, "-o", "out", env={})


def test_all_binaries_in_one_pass(recorded):
    binaries = Output(recorded.directory).binaries
    for name in ("app", "libc.so.6"):
        assert convert("-p", recorded.data, binaries[name]["path"]) == (
            recorded.directory / f"{name}.fdata").read_bytes()


def test_heat_map_and_density_equal_perf2bolts(recorded):
    words = ["-p", recorded.data, "-o", "/dev/null", "--show-density", recorded.app]
    logs = [run(CONVERT, *words, "--heatmap=ours").stdout,
            perf2bolt(*words, "--heatmap=theirs").stdout]
    for suffix in (".csv", "-section-hotness.csv"):
        ours, theirs = (re.split(r"(\d+\.\d{4})", Path(name + suffix).read_text())
                        for name in ("ours", "theirs"))
        assert ours[::2] == theirs[::2]
        # perf2bolt rounds through single precision, which can change the last digit.
        assert [*map(float, ours[1::2])] == pytest.approx([*map(float, theirs[1::2])], abs=1.1e-4)
    for suffix in ("", "-4096", "-262144"):
        ours, theirs = (re.sub(r"\x1b.*?m", "", Path(name + suffix).read_text())
                        for name in ("ours", "theirs"))
        assert ours == theirs
    ours, theirs = (float(re.search(r"density >= ([\d.]+)", log)[1]) for log in logs)
    assert ours == pytest.approx(theirs, rel=0.01)


def test_aarch64_jumps_that_were_not_taken():
    Path("a.s").write_text(".globl f\n.type f,@function\nf: cbz x0,1f\nnop\n1: ret\n.size f,.-f\n")
    app = build("app", "a.s", "--target=aarch64-linux-gnu", "-nostdlib", "-static",
                "-fuse-ld=lld", "-Wl,-e,f,-Ttext=0x400000", compiler="clang-22")
    Path("text").write_text(" 7 0x400000/0x400004/MN/-/-/4/COND/-\n"
                            " 7 0x400000/0x400008/P/-/-/4/COND/-\n")
    assert convert("-p", "text", app) == b"1 f 0 1 f 4 1 1\n1 f 0 1 f 8 0 1\n"


def test_an_output_never_replaces_what_was_read(recorded):
    shutil.copy(recorded.data, "perf.data")
    run(CONVERT, "-p", "perf.data", "--format=preagg", "-o", "text", recorded.app)
    assert "is a recording" in refusal("-p", "perf.data", "-o", "perf.data", recorded.app)
    assert "is a recording" in run(REPORT, "--html", "perf.data", "perf.data", status=1).stderr
    assert "is an input too" in refusal("-p", "text", "-o", "text", recorded.app)
    once = convert("-p", "perf.data", recorded.app)
    assert len(convert("-p", "perf.data,out.fdata", recorded.app)) > len(once)


@pytest.mark.parametrize("in_place", [False, True])
def test_a_rebuilt_file_with_the_old_inode_is_not_taken(in_place):
    flags = "-Wl,--build-id=none", "-no-pie"
    run("perf", "record", "-N", "-e", "cpu-clock:u", "-o", "perf.data",
        build_hot("app", "first", *flags), 100)
    run(CONVERT, "-p", "perf.data", "-o", "before")
    Output("before").assert_hot("app", "first")
    if in_place:
        shutil.copy(build_hot("other", "second", *flags), "app")
    else:
        build_hot("app", "second", *flags)
        os.utime("perf.data")
    run(CONVERT, "-p", "perf.data", "-o", "after", status=None)
    assert "has changed" in Output("after").binaries["app"]["problem"]


def test_what_is_left_out_is_said_even_with_q(recorded):
    other = build("app", "busy.c", "-O1", "-no-pie")
    record("--source=lookahead", "--overhead=100", "--depth=200", other)

    def warnings(*words):
        return run(CONVERT, "-q", "-o", "out.fdata", *words).stderr
    assert warnings("-p", recorded.data, recorded.app) == ""
    assert "samples of another" in warnings("-p", recorded.data, "-p", "p2b-out", recorded.app)
    assert "--pid has no effect" in warnings("-p", "p2b-out", "--pid=1", other)
    assert "do not fit" in warnings("-p", recorded.data, "--ignore-build-id", other)
    Path("bolted.fdata").write_text("boltedcollection\n1 a 0 1 b 0 0 1\n")
    assert "cannot mix" in refusal("-p", "bolted.fdata,out.fdata", "-o", "sum.fdata")

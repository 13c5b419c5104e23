"""Every kind of input reads as it should."""
import os
import random
import re
import subprocess
from pathlib import Path

import pytest

import perf_data
from converting import CONVERT, convert, counts, perf2bolt, refusal, summary_of
from harness import build_id, run, shared_folder


def rows_of_the_readme():
    text = (shared_folder() / "recordings/README.md").read_text().replace("†", "")
    return re.findall(r"^\| `(\S+\.(?:data|perfscript))` \|.*?\| (\d+) \| (\d+) \|", text, re.M)


@pytest.mark.parametrize("piped", [False, True])
def test_real_recordings_have_their_published_counts(piped):
    rows = rows_of_the_readme()
    assert len(rows) == 19
    for name, samples, branches in rows:
        path = shared_folder() / "recordings" / name
        with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as cat:
            summary = summary_of("-p", "-" if piped else path, stdin=cat.stdout)
        records = summary.get("records", {})
        assert summary["samples"]["seen"] + records.get("other_events", 0) == int(samples), name
        assert summary["branches"]["seen"] == int(branches), name
        assert not {"malformed", "unknown", "inputs_cut_short", "out_of_order"} & set(records), name


@pytest.mark.parametrize("name, words, samples", [
    ("group-lost-samples", [], 97), ("group-lost-samples", ["--event=instructions"], 80),
    ("i686-six-events", ["--event", "branch-misses"], 101), ("intel-hybrid", [], 7),
    ("intel-pt-aux", [], 15), ("arm64-etm-kernel", [], 24),
    ("intel-lbr16-callchain", ["--max-samples=100"], 100)])
def test_choice_of_event(name, words, samples):
    path = shared_folder() / f"recordings/{name}.data"
    assert summary_of("-p", path, *words)["samples"]["seen"] == samples
    assert "choose from" in refusal("-p", path, "-o", "out", "--event=nothing")


@pytest.mark.parametrize("fields", ["pid,brstack", "pid,tid,time,event,ip,brstack,dso"])
def test_text_of_a_real_recording_equals_the_recording(fields):
    path = shared_folder() / "recordings/intel-lbr16-callchain.data"
    Path("text").write_text(run("perf", "script", "-fi", path, "--show-mmap-events",
                                "--show-task-events", "-F", fields).stdout)

    def branches_by_path(source):
        return {row["path"]: row["branches"] for row in summary_of("-p", source)["binaries"]}
    assert branches_by_path("text") == branches_by_path(path) != {}


def test_kernel_stacks_of_the_interrupt_handler_are_refused():
    path = shared_folder() / "recordings/amd-zen4-lbrv2.data"
    assert "cannot freeze LBR" in refusal("--kernel", "-p", path, "-o", "out")
    assert not Path("out").exists()
    assert summary_of("--kernel", "--basic-events", "-p", path)["samples"]["used"] == 8
    text = run("perf", "script", "-fi", path, "--show-mmap-events", "-F", "pid,ip,brstack").stdout
    # As a later perf prints it.
    Path("text").write_text(text.replace("/0/ ", "/0//SPEC_CORRECT_PATH "))
    assert "cannot freeze LBR" in refusal("--kernel", "-p", "text", "-o", "out")


def test_frozen_kernel_stacks_that_end_far_from_their_samples_are_kept():
    one, other, right_path = 0xffffffff81001000, 0xffffffff81009000, 3 << 24
    Path("perf.data").write_bytes(perf_data.recording(
        [perf_data.sample(time + 1, 7, ip, [(end + 8, end, right_path)])
         for time, (ip, end) in enumerate([(one, other), (other, one)] * 50)]))
    assert summary_of("--kernel", "-p", "perf.data")["branches"]["seen"] == 100


# The major number lands on the ID's length: none, a plausible one, and two that are too long.
@pytest.mark.parametrize("major", [0, 8, 254, 259])
def test_a_build_id_flag_that_leaked_from_another_session(hot, major):
    run("perf", "record", "-NB", "-e", "cpu-clock:u", "-o", "clean.data", hot, 30)
    Path("leaked.data").write_bytes(perf_data.with_leaked_flag(Path("clean.data").read_bytes(),
                                                               major))
    expected = convert("-p", "clean.data", hot)
    assert b"hot_function" in expected and convert("-p", "leaked.data", hot) == expected
    if major == 8:
        # perf believes the flag, and passes the false ID on.
        Path("text").write_text(run("perf", "script", "-i", "leaked.data", "--show-mmap-events",
                                    "-F", "pid,ip").stdout)
        assert convert("-p", "text", hot) == expected


def test_false_build_ids_in_the_header_are_left_out_and_injected_ones_kept():
    def identity_of(mapping, *listed):
        Path("perf.data").write_bytes(perf_data.with_leaked_flag(perf_data.recording(
            [mapping, perf_data.sample(2, 7, 0x1010)], [("/app", text) for text in listed]), 8))
        return summary_of("-p", "perf.data")["binaries"][0]["build_id"]
    plain = perf_data.mapping(1, 7, 0x1000, 0x1000, 0, "/app", inode=0x77)
    assert identity_of(plain, "0100000077000000") is None
    true_id = bytes(range(0x41, 0x49))
    assert identity_of(plain[:44] + true_id + bytes(12) + plain[64:]) == true_id.hex()


@pytest.mark.parametrize("how", [[], ["-z"], ["--threads"], ["--threads", "-z"], ["-g"],
                                 ["--buildid-mmap"], ["-e", "task-clock:u"]])
def test_what_perf_records_here(hot, how):
    run("perf", "record", "-N", "-e", "cpu-clock:u", *how, "-o", "perf.data", "sh", "-c",
        '"$0" 100 & "$0" 100; wait', hot)
    done = run(CONVERT, "-p", "perf.data", "-o", "out.fdata", hot)
    assert "converted as plain samples" in done.stderr
    script = run("perf", "script", "-i", "perf.data", "-G", "-F", "event,ip,dso").stdout
    assert counts("out.fdata").total() == pytest.approx(
        len(re.findall(rf"cpu-clock.*\({hot}\)", script)), abs=2) != 0


def test_plain_samples_equal_perf2bolts(hot):
    run("perf", "record", "-N", "-e", "cpu-clock:u", "-o", "perf.data", hot)
    convert("-p", "perf.data", "--ba", hot)
    perf2bolt(hot, "--ba", "-p", "perf.data", "-o", "theirs.fdata")
    assert counts("out.fdata") == counts("theirs.fdata") != {}


def test_a_pipe_and_every_form_of_its_text_agree(hot):
    Path("pipe.data").write_bytes(subprocess.run(
        ["perf", "record", "-g", "-e", "cpu-clock:u", "-o", "-", "sh", "-c", '"$0" >&2', hot],
        capture_output=True, check=True).stdout)
    with open("pipe.data") as pipe:
        expected = convert("-p", "-", "-nl", hot, stdin=pipe)

    def text_with(*fields):
        Path("text").write_text(
            run("perf", "script", "-i", "pipe.data", "--show-mmap-events", *fields).stdout)
        return "-p", "text", hot
    for fields in (["-G"], ["-GF", "pid,event,ip"], ["-GF", "comm,pid,ip,sym"], ["-GF", "ip"],
                   ["-G", "--header"]):
        assert convert(*text_with(*fields)) == expected, fields
    assert "perf script with -G" in refusal("-o", "x", *text_with())


def test_a_recording_cut_short_gives_what_is_there(recorded):
    whole = recorded.data.read_bytes()
    total = summary_of("-p", recorded.data)["branches"]["seen"]
    for data in (whole[:len(whole) // 2], whole[:48] + bytes(8) + whole[56:len(whole) // 2]):
        Path("cut.data").write_bytes(data)
        done = run(CONVERT, "-p", "cut.data", "-o", "out.fdata", recorded.app)
        assert "cut short" in done.stderr and "matched by name" in done.stderr
        assert 0.4 * total < summary_of("-p", "cut.data")["branches"]["seen"] < 0.5 * total


def test_damage_never_crashes():
    chance = random.Random(5)
    for name in ("intel-lbr32-skylake.data", "pipe-group.data", "zstd-arm64.data",
                 "lbr32.perfscript"):
        whole = (shared_folder() / "recordings" / name).read_bytes()
        for _ in range(25):
            data = bytearray(whole[:chance.choice([len(whole), chance.randrange(len(whole))])])
            for _ in range(8 if data else 0):
                data[int(len(data) * chance.random() ** 3)] = chance.choice([0, 1, 8, 127, 255])
            Path("damaged").write_bytes(data)
            Path("out.p2b").unlink(missing_ok=True)
            done = run(CONVERT, "-p", "damaged", "-o", "out.p2b", status=None, timeout=20)
            assert done.returncode == ("p2b-convert: error: damaged" in done.stderr), done.stderr


def samples_by_path(*words):
    rows = summary_of("-p", "made.data", *words)["binaries"]
    return {row["path"]: row["samples"] for row in rows}


def test_records_are_put_in_time_order_across_rounds():
    Path("made.data").write_bytes(perf_data.recording([
        perf_data.sample(20, 5, 0x1800), perf_data.sample(40, 5, 0x1800), perf_data.ROUND,
        perf_data.record(40, bytes(24)), perf_data.record(999, b""),
        perf_data.mapping(10, 5, 0x1000, 0x1000, 0, "/first"), perf_data.sample(50, 6, 0x1800),
        perf_data.mapping(30, 5, 0x1000, 0x1000, 0, "/second"), perf_data.ROUND,
        perf_data.mapping(45, 6, 0x1000, 0x1000, 0, "/other")]))
    assert samples_by_path() == {"/first": 1, "/second": 1, "/other": 1}
    assert samples_by_path("--pid", "6") == {"/other": 1}
    assert summary_of("-p", "made.data")["records"]["unknown"] == 2


@pytest.mark.parametrize("kinds, complaint", [
    (perf_data.CALL_STACK, "not branch history"), (perf_data.ANY_CALL, "only some kinds")])
def test_stacks_that_are_no_history_are_refused(kinds, complaint):
    Path("made.data").write_bytes(perf_data.recording(
        [perf_data.mapping(1, 5, 0x1000, 0x1000, 0, "/app"),
         perf_data.sample(2, 5, 0x1800, [(0x1700, 0x1800, 0)])], branch_kinds=kinds))
    assert complaint in refusal("-p", "made.data", "-o", "out.p2b")
    assert samples_by_path("--ba") == {"/app": 1}


def test_every_kind_of_preaggregated_record_equals_perf2bolt(recorded):
    run(CONVERT, "-p", recorded.data, "--format=preagg", "-o", "ours.preagg", recorded.app)
    lines = Path("ours.preagg").read_text().splitlines()
    ranges = [line[2:] for line in lines if line[0] == "F"]
    texts = [lines, *([f"{kind} {rest}" for rest in ranges] for kind in "fr"),
             *([f"{kind} 0 {rest}" for rest in ranges] for kind in "TR")]
    for text in texts:
        Path("text").write_text("\n".join(text) + "\n")
        convert("--pa", "-p", "text", recorded.app)
        perf2bolt(recorded.app, "--pa", "-p", "text", "-o", "theirs.fdata")
        assert counts("out.fdata") == counts("theirs.fdata"), text[0]
    start = ranges[0].split()[0]
    Path("text").write_text(f"E cycles\nS {start} 5\nS {build_id(recorded.app)}:{start} 2\n"
                            f"S X:{start} 100\nS 0123:{start} 100\n")
    assert convert("-p", "text", recorded.app).endswith(b" 7\n")


@pytest.fixture(params=["script", "preagg", "fdata"])
def text(request, recorded):
    if request.param == "script":
        script = run("perf", "script", "-i", recorded.data, "--show-mmap-events", "-F",
                     "pid,brstack").stdout
        return "".join(script.splitlines(True)[:20])
    run(CONVERT, "-p", recorded.data, "--format", request.param, "-o", "text", recorded.app)
    return Path("text").read_text()


def test_text_as_people_save_it(recorded, text):
    Path("clean").write_text(text)
    expected = convert("-p", "clean", recorded.app)
    upper = re.sub(r"\b0x[0-9a-f]+|(?<= )[0-9][0-9a-f]*(?= )", lambda hit: hit[0].upper(), text)
    for variant in (text.replace("\n", "\r\n"), text.replace("\n", "\r"), "\ufeff" + text,
                    text.replace("\n", " \n\n"), "Run 7 of 2026-01-02\n=====\n# note\n" + text,
                    upper, text.rstrip("\n")):
        Path("saved").write_bytes(variant.encode())
        assert convert("-p", "saved", recorded.app) == expected


@pytest.mark.parametrize("damage", [lambda line: line[:line.rindex("0") + 1] + "z!",
                                    lambda line: "what?"])
def test_a_bad_line_is_named(recorded, text, damage):
    lines = text.splitlines()
    lines[14] = damage(lines[14] + " 0")
    Path("bad.txt").write_text("\n".join(lines))
    assert "error: bad.txt:15: " in refusal("-p", "bad.txt", "-o", "out.fdata", recorded.app)
    assert not os.path.exists("out.fdata")


@pytest.mark.parametrize("content, complaint", [
    (b"", "is empty"), (b"hello\n", "in no format"), (b"\x1f\x8b\x08", "zcat"),
    ("B 1 2 3 0".encode("utf-16"), "iconv"), (b"2ELIFREP", "big-endian"),
    (b"PERFILE2", "cut short"), (b"\x01\x00\x02", "not text"), (b"B 10 20 3 0\n", "name that too"),
    (b"x" * (17 << 20), "longer than the limit")], ids=range(9))
def test_what_cannot_be_read_says_why(content, complaint):
    Path("input").write_bytes(content)
    assert complaint in refusal("-p", "input", "-o", "out")


def script_map(pid, path):
    return f"PERF_RECORD_MMAP2 {pid}/{pid}: [0x400000(0x1000) @ 0 08:01 7 0]: r-xp {path}\n"


@pytest.mark.parametrize("text, expected", [
    # Nothing says whose sample it is.
    (script_map(5, "/a") + script_map(6, "/b") + "          400a00\n", {}),
    (script_map(5, "/a") + script_map(6, "/a") + "          400a00\n", {"/a": 1}),
    (script_map(5, "/a") + script_map(5, "/b") + "          400a00\n", {"/b": 1}),
    (script_map(5, "/a") + script_map(6, "/b") + "    5           400a00\n", {"/a": 1}),
    # A thread, with and without its birth.
    (script_map(5, "/a") + script_map(6, "/b") + "PERF_RECORD_FORK(5:7):(5:5)\n"
     "app 7 1.0: 1 cycles:u:  400a00 f\n", {"/a": 1}),
    (script_map(5, "/a") + "app 7 1.0: 1 cycles:u:  400a00 f\n", {"/a": 1}),
    # A symbol that is a number, and a period that could be a pid.
    (script_map(5, "/a") + "    5           400100 add\n", {"/a": 1}),
    (script_map(5, "/a") + "    250000           400a00\n", {"/a": 1})], ids=range(8))
def test_whose_sample_a_line_is(text, expected):
    Path("made.data").write_text(text)
    assert samples_by_path() == expected
    assert ("-F +pid" in run(CONVERT, "-p", "made.data", "-o", "x.p2b").stderr) == (not expected)


def test_a_directory_by_its_head_and_with_a_gap(hot):
    run("perf", "record", "-N", "-e", "cpu-clock:u", "--threads", "-o", "dir", hot, 100)
    expected = convert("-p", "dir", hot)
    assert convert("-p", "dir/data", hot) == expected
    Path("dir/data.0").rename("dir/data.999")
    assert "are missing" in run(CONVERT, "-p", "dir", "-o", "out.fdata", hot).stderr
    assert Path("out.fdata").read_bytes() == expected

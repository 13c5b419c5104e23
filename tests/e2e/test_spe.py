"""Arm SPE in recordings: the decoder beside perf's, and profiles beside those of whole traces."""
import collections
import random
import re
from pathlib import Path

import pytest

import spe_data
from compiling import LINES, facts, ours
from converting import CONVERT, convert, counts, perf2bolt, refusal, summary_of
from emulating import Trace, build
from harness import BUILD, run, shared_folder
from spe_data import MISPREDICTED, NOT_TAKEN, RETIRED, branch, packet, recording

HEADERS = [0xb0, 0xb1, 0xb2, 0xb3, 0xb4, 0x98, 0x99, 0x9a, 0x64, 0x65, 0x48, 0x49, 0x4a, 0x52, 0x62,
           0x72, 0x42, 0x43, 0x53, 0x71]
EVENT_NAMES = {0: "EXCEPTION-GEN", 1: "RETIRED", 6: "NOT-TAKEN", 7: "MISPRED"}


def perf(*arguments):
    """Through a pipe, as perf 6.1 misplaces the traces of such a recording in a file."""
    return run("sh", "-c", 'cat perf.data | perf "$@" -i -', "sh", *arguments).stdout


def described(kind, index, payload):
    """A pattern for perf's words on that packet."""
    place = f"{payload % (1 << 56):#x} el{payload >> 61 & 3} ns={payload >> 63}"
    if kind == "address":
        return {0: f"PC {place}", 1: f"TGT {place}", 2: f"VA {payload:#x}", 3: "PA .*",
                4: rf"PBT {place}|ADDR {payload:#x} \(4\)"}[index]
    if kind == "events":
        return "EV" + "".join(f"(?{'=' if payload >> bit & 1 else '!'}.* {name})"
                              for bit, name in EVENT_NAMES.items()) + ".*"
    return {"end": "END", "timestamp": f"TS ({payload}|{payload - (1 << 64)})",
            "source": f"DATA-SOURCE {payload}",
            "counter": f"LAT {payload} {['TOT', 'ISSUE', 'XLAT', ''][index]}",
            "context": f"CONTEXT {payload:#x} el{index + 1}",
            "operation": ["(SVE-)?OTHER.*", "(LD|ST).*", r"B\b.*", "", ""][index]}[kind]


def test_every_packet_is_decoded_as_by_perf():
    chance, data = random.Random(1), b""
    for _ in range(3000):
        header = chance.choice(HEADERS)
        data += chance.choice([b"", b"", b"", b"\0\0\0", b"\1"])
        data += b"\x20" * (header > 0x90 and chance.random() < 0.2)  # the longer form of its header
        data += packet(header, chance.getrandbits(8 << (header >> 4 & 3)))
    Path("trace").write_bytes(data)
    Path("perf.data").write_bytes(recording([spe_data.trace(data)]))
    dump = perf("report", "-D").partition("ARM SPE data")[2]
    theirs = {int(offset, 16): text.strip() for offset, text in re.findall(
        r"^\.  (\w{8}): +(?:[0-9a-f]{2} )+ +([A-Z].*)", dump, re.M) if text != "PAD"}
    mine = [line.split() for line in run(BUILD / "spe_packets", "trace").stdout.splitlines()
            if "padding" not in line]
    assert [int(offset) for offset, *_ in mine] == list(theirs) and len(mine) > 3000
    for offset, kind, index, payload in mine:
        assert re.fullmatch(described(kind, int(index), int(payload)), theirs[int(offset)])


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    """With `all_branches`, the source, target and last taken target of each, taken or not."""
    app = build(tmp_path_factory.mktemp("spe") / "app", "clang-22", "shapes.c", "shapes_twin.c",
                *LINES)
    trace = Trace(app)
    conditional = {int(address, 16) + trace.bias for address in re.findall(
        r"^ *(\w+):\s+\w+\s+(?:b\.|[ct]bn?z)", run("llvm-objdump-22", "-d", app).stdout, re.M)}
    trace.all_branches, previous = [], 0
    for pc, target in zip(trace.steps, trace.steps[1:]):
        if pc in conditional or target != pc + 4:
            trace.all_branches.append((pc, target, previous))
            previous = previous if target == pc + 4 else target
    return trace


def record_of(trace, with_previous=False):
    """Every branch is sampled, and every third is mispredicted."""
    data = b"".join(
        branch(source, target, 10 + i, RETIRED | NOT_TAKEN * (target == source + 4)
               | MISPREDICTED * (i % 3 == 0), previous * with_previous)
        for i, (source, target, previous) in enumerate(trace.all_branches))
    Path("perf.data").write_bytes(recording([
        spe_data.command(0, 7), spe_data.mapping(0, 7, *trace.mappings()[0], trace.app),
        spe_data.switch(1, 0, 0, 7), spe_data.trace(data)]))


def test_branches_and_mispredicts_equal_perf2bolts(traced):
    record_of(traced)
    Path("trace").write_text("".join(
        f"B {traced.linked(source):x} {traced.linked(target):x} 1 {int(i % 3 == 0)}\n"
        for i, (source, target, _) in enumerate(traced.all_branches)
        if traced.linked(source) or traced.linked(target)))
    perf2bolt(traced.app, "--pa", "-p", "trace", "-o", "oracle.fdata")
    mine = convert("--spe", traced.app, "-p", "perf.data").decode().splitlines()
    assert len(mine) > 50 and sorted(mine) == sorted(Path("oracle.fdata").read_text().splitlines())


@pytest.mark.parametrize("with_previous", [False, True])
def test_sample_profiles_equal_those_of_the_whole_trace(traced, with_previous):
    traced.write_script("script", depth=len(traced.branches))
    expected = facts(ours(traced.app, "--perfscript=script"))
    record_of(traced, with_previous)
    assert len(expected) > 30 and facts(ours(traced.app, "--perfdata=perf.data")) == expected


def test_previous_targets_give_the_edges_of_the_whole_trace(traced):
    traced.write_script("script", depth=len(traced.branches))
    convert(traced.app, "-p", "script")
    expected = counts("out.fdata")
    record_of(traced, with_previous=True)
    convert(traced.app, "-p", "perf.data")
    mine = counts("out.fdata")
    assert len(mine) > 100 and mine - expected == {}
    # A record does not say whether a return led to its previous target.
    for _, function, offset, *_ in map(str.split, expected - mine):
        code = run("llvm-objdump-22", f"--disassemble-symbols={function.split('/')[0]}", traced.app)
        assert re.findall(r"^ +\w+: +\w+\s+(\S+)", code.stdout, re.M)[int(offset, 16) // 4] == "bl"


def samples_by_file(records):
    Path("perf.data").write_bytes(recording([
        *(part for pid in (5, 6) for part in (
            spe_data.command(0, pid), spe_data.mapping(0, pid, 0x1000, 0x1000, 0, f"/app{pid}"))),
        *records]))
    summary = summary_of("-p", "perf.data")
    return {row["name"]: row["samples"] for row in summary["binaries"]}, summary


@pytest.mark.parametrize("contexts", [False, True])
def test_records_go_to_the_process_that_perf_names(contexts):
    chance, records = random.Random(2), []
    for cpu in (0, 1):
        data, running = b"", 0
        for turn in range(1, 50):
            coming = chance.choice((5, 6))
            records += [] if contexts else [spe_data.switch(100 * turn, cpu, running, coming)]
            running = coming
            data += b"".join(branch(0x1040, 0x1010, 100 * turn + i + 1, thread=running * contexts)
                             for i in range(chance.randrange(19)))
        records.append(spe_data.trace(data, cpu))
    # perf must have the traces before the records that they are merged with.
    mine, _ = samples_by_file(sorted(records, key=lambda record: record[0] != 71))
    threads = perf("script", "--itrace=i1i", "-F", "tid").split()
    assert len(threads) > 300 and mine == collections.Counter(f"app{tid}" for tid in threads)


def test_what_cannot_be_used_is_counted():
    good = branch(0x1040, 0x1010, 200)
    data = branch(0x1040, 0x1010, 50) + good + good[:9] + b"\xff" + good[9:] + good + good[:-3]
    mine, summary = samples_by_file([spe_data.switch(100, 0, 0, 5), spe_data.trace(data[:-9])])
    assert mine == {"app5": 2}
    assert summary["spe"]["records"] == 5
    assert summary["spe"]["dropped"] == {"damaged": 2, "unknown_process": 1}


def test_a_trace_without_times_is_read_with_a_warning():
    mine, _ = samples_by_file([spe_data.trace(branch(0x1040, 0x1010) * 3, cpu=-1, thread=6)])
    assert mine == {"app6": 3}
    assert "ts_enable=1" in run(CONVERT, "-p", "perf.data", "-o", "out.p2b").stderr


def test_spe_insists_on_a_trace():
    other = shared_folder() / "recordings/intel-pt-aux.data"
    assert "no Arm SPE trace" in refusal("--spe", "-p", other, "-o", "out.p2b")


def test_real_spe_text():
    text = shared_folder() / "recordings/arm-spe-excerpt.perfscript"
    summary = summary_of("--spe", "-p", text)
    assert summary["branches"]["used"] == summary["branches"]["seen"] == 50
    assert summary["ranges"]["seen"] == 0


@pytest.mark.parametrize("words, samples", [
    ([], 3), (["--spe", "--ba"], 3), (["--event=cycles"], 2), (["--ba"], 2)])
def test_a_trace_is_never_added_to_another_events_samples(words, samples):
    Path("perf.data").write_bytes(spe_data.recording([
        spe_data.cycles_event(), spe_data.command(0, 7),
        spe_data.mapping(0, 7, 0, 1 << 20, 0, "/app"),
        spe_data.switch(1, 0, 0, 7), *[spe_data.cycles_sample(5, 7, 0x1000)] * 2,
        spe_data.trace(spe_data.branch(0x1040, 0x1010, 9) * 3)]))
    summary = summary_of("-p", "perf.data", *words)
    assert (summary["samples"]["used"], summary["records"]["other_events"]) == (samples,
                                                                                5 - samples)

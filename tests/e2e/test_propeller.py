"""Propeller's files, as clang and lld use them."""
import json
import re
import shlex
from pathlib import Path

import pytest

import compiling
from converting import CONVERT, refusal
from harness import build, record, run

MAPPED = ("-fbasic-block-address-map", "-funique-internal-linkage-names")
QUICK = ("--source=lookahead", "--overhead=100")


def clusters(path="p2b-out/app.clusters"):
    text = Path(path).read_text()
    assert text.startswith("v1\n")
    return {names.split()[0]: [int(word) for word in ids.split()]
            for names, ids in re.findall(r"^f (.*)\nc (.*)$", text, re.M)}


def blocks(binary):
    """By function, the IDs of the blocks in each of its ranges, as LLVM reads them."""
    found = {}
    for text in run("llvm-readobj-22", "--bb-addr-map", binary).stdout.split("Function {")[1:]:
        found[re.search(r"Name: (\S+)", text)[1]] = [
            [int(word) for word in re.findall(r"\{\n +ID: (\d+)\n +Offset", part)]
            for part in text.split("Base Address")[1:]]
    return found


def advised_flags(said):
    return shlex.split(re.search(r"^ +clang (-ffunction-sections .*)", said, re.M)[1])


def taken_jumps(binary):
    """In 1,000 instructions, where nothing depends on the run's length."""
    record(*QUICK, binary, directory="measured")
    report = run(CONVERT.with_name("p2b-report"), "--json", "measured").stdout
    return next(row for row in json.loads(report)["profiles"][0]["binaries"]
                if row["name"] == Path(binary).name)["jumps_per_1000"]


@pytest.mark.parametrize("program, flags", [
    ("lopsided.c", ()), ("throws.cpp", ()),
    ("lopsided.c", ("-flto=thin", "-fuse-ld=lld", "-Wl,--lto-basic-block-address-map"))])
def test_clang_and_lld_lay_the_code_out_as_written(program, flags):
    app = compiling.build("app", program, *MAPPED, *flags)
    before = record(*QUICK, "--format=propeller", "--binary", app, app)
    after = compiling.build("after", program, *MAPPED, *flags, *advised_flags(before.stderr))
    assert run(after).stdout == before.stdout
    layout, wanted = blocks(after), clusters()
    # clang gathers landing pads by itself.
    for name, order in wanted.items():
        assert layout[name][0] == [block for block in order if block in layout[name][0]], name
        assert program != "lopsided.c" or layout[name][0] == order
    symbols = [line.split()[-1] for line in run("nm", "-n", after).stdout.splitlines()]
    order = Path("p2b-out/app.symorder").read_text().split()
    assert len(order) > 1 and [name for name in symbols if name in order] == order
    assert any(name.endswith(".cold") for name in symbols)


def test_the_layout_takes_fewer_jumps_and_can_be_recorded_again():
    app = compiling.build("app", "lopsided.c", *MAPPED)
    said = record(*QUICK, "--format=propeller", app).stderr
    after = compiling.build("after", "lopsided.c", *MAPPED, *advised_flags(said))
    assert taken_jumps(after) < 0.5 * taken_jumps(app)
    record(*QUICK, "--format=propeller", after, directory="again")
    assert set(clusters("again/after.clusters")["step"]) == set(clusters()["step"])


@pytest.mark.parametrize("flags", [
    ("-mllvm", "-pgo-analysis-map=all"), ("-mllvm", "-emit-bb-hash"),
    ("-ffunction-sections", "-Wl,--gc-sections"),
    ("-ffunction-sections", "-fuse-ld=lld", "-Wl,--gc-sections", "-no-pie")])
def test_each_kind_of_map_gives_the_same_blocks(flags):
    record(*QUICK, "--format=propeller", compiling.build("plain/app", "lopsided.c", *MAPPED))
    record(*QUICK, "--format=propeller", compiling.build("app", "lopsided.c", *MAPPED, *flags),
           directory="other")
    assert set(clusters("other/app.clusters")["step"]) == set(clusters()["step"])


def test_namesakes_get_no_blocks():
    Path("twin.c").write_text("__attribute__((used)) static int churn(int n) { return n + 1; }")
    app = build("app", "lopsided.c", str(Path("twin.c").absolute()), MAPPED[0], compiler="clang-22")
    assert MAPPED[1] in record(*QUICK, "--format=propeller", app).stderr
    assert "step" in clusters() and "churn" not in clusters()


def test_plain_samples_order_only_functions():
    app = compiling.build("app", "lopsided.c", *MAPPED)
    assert "only order its functions" in record("--source=ip", "--format=propeller", app).stderr
    assert not clusters() and "step" in Path("p2b-out/app.symorder").read_text().split()


def test_a_missing_or_damaged_map_is_refused(recorded):
    assert MAPPED[0] in refusal("-p", recorded.data, "--format=propeller", "-o", "x", recorded.app)
    assert MAPPED[0] in record(*QUICK, "--format=propeller", recorded.app, status=125).stderr
    app = compiling.build("app", "lopsided.c", *MAPPED)
    record(*QUICK, app)
    run("llvm-objcopy-22", "--dump-section=.llvm_bb_addr_map=map", app)
    whole = Path("map").read_bytes()
    for damaged, complaint in ((whole[:-2], "cut short"), (b"\x09" + whole[1:], "version 9")):
        Path("map").write_bytes(damaged)
        run("llvm-objcopy-22", "--update-section=.llvm_bb_addr_map=map", app, "damaged")
        assert complaint in refusal("-p", "p2b-out", "--format=propeller", "-o", "x", "damaged")
        assert not list(Path().glob("x*"))

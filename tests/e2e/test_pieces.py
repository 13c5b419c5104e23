"""Trees of pieces at the build: each counts once, whatever has happened to it on the way."""
import os
import random
import shutil
from pathlib import Path

import pytest

from benchmarks.pieces import forge, read_parts, sealed
from converting import CONVERT, convert, refusal, summary_of
from harness import RECORD, ROOT, build, build_id, run
from optimizing import RELOCATIONS, is_bolted, optimize

NOON = 1772366400  # on 2026-03-01
HOUR, DAY = 3600, 86400


def parts_of(app):
    shutil.rmtree("spool", ignore_errors=True)
    run(RECORD, "--spool=spool", "--source=lookahead", "--overhead=100", app)
    piece, = Path("spool").glob("*.piece")
    return [part for part in read_parts(piece) if part.names in ([], ["app"])]


@pytest.fixture
def app():
    return build("app", "lopsided.c", RELOCATIONS, "-g")


def put(parts, host, sequence, start, folder="tree", **labels):
    path = Path(folder, f"from-{host}", f"{sequence}.piece")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(forge(parts, host, sequence, start, **labels))
    return path


@pytest.fixture
def parts(app):
    """The tree has 3 hosts with 4 pieces each, 9 hours apart, over two days."""
    real = parts_of(app)
    for host in range(3):
        for sequence in range(4):
            put(real, host, sequence, NOON + sequence * 9 * HOUR,
                namespace="shop" if host else "staging")
    return real


def pieces_in(*arguments):
    """How many times the one real piece went in."""
    def samples(*words):
        return summary_of(*words, "./app")["binaries"][0]["samples"]
    return samples("-p", *arguments) / samples("-p", "spool")


def test_it_says_what_went_in(parts):
    said = run(CONVERT, "-p", "tree", "-o", "app.fdata", "./app").stderr
    assert "12 pieces from 3 hosts, over 27.2 hours from 2026-03-01 12:00 UTC" in said
    assert "(2.0 minutes of recording); that is enough" in said
    run(RECORD, "--spool=thin", "--source=lookahead", "--overhead=5", "./app")
    assert "that is too little" in run(CONVERT, "-p", "thin", "-o", "app.fdata", "./app").stderr


def test_time_and_labels_choose(parts):
    assert pieces_in("tree") == 12
    assert pieces_in("tree", "--since=2026-03-02") == 6
    assert pieces_in("tree", "--since=2026-03-01T12:05Z", "--until=2026-03-01T23:00+02:00") == 3
    assert pieces_in("tree", "--label=namespace=sho?") == 8
    assert pieces_in("tree", "--label=namespace=shop", "--label=host=node-1") == 4
    assert pieces_in("spool", "--since=1h") == 1
    assert "try without" in refusal("-p", "tree", "--label=colour=red", "-o", "out", "./app")
    assert "such as 2026-03-01" in refusal("-p", "tree", "--since=03/01/26", "-o", "out", "./app")
    run(CONVERT, "-p", "tree", "-o", "sum.p2b")
    assert "the input has none" in refusal("-p", "sum.p2b", "--since=1d", "-o", "out", "./app")


def test_doubles_count_once_and_compaction_changes_nothing(parts):
    expected = convert("-p", "tree", "./app")
    shutil.copytree("tree", "compacted")
    run(CONVERT, "--compact", "compacted")
    assert sorted(path.name[:8] for path in Path("compacted").rglob("*.piece*")) == [
        "20260301", "20260302"]
    shutil.copytree("tree", "tree/again")
    for inputs in ("tree", "compacted", "tree,compacted", "compacted,tree/from-1/2.piece"):
        assert convert("-p", inputs, "./app") == expected
    assert pieces_in("compacted", "--label=namespace=shop", "--since=2026-03-02") == 4
    assert "12 pieces from 3 hosts" in run(CONVERT, "-p", "compacted", "-o", "out", "./app").stderr
    assert "do not keep hosts apart" in refusal("-p", "compacted", "--label=host=node-1", "-o",
                                                "out", "./app")


def test_compactions_that_were_cut_short_at_random(parts):
    """One that is cut short leaves some of its inputs beside its sum."""
    chance, arrived = random.Random(1), 0
    for _ in range(8):
        for _ in range(chance.randrange(1, 6)):
            put(parts, arrived % 3, arrived // 3, NOON + chance.randrange(2) * DAY, "store")
            arrived += 1
        before = {path: path.read_bytes() for path in Path("store").rglob("*.piece*")}
        run(CONVERT, "--compact", "store")
        for path in chance.sample(sorted(before), chance.randrange(len(before) + 1)):
            path.write_bytes(before[path])
        assert pieces_in("store") == arrived


def test_sums_that_overlap_in_part_are_never_both_counted(parts):
    for folder, hosts in (("one", (0, 1)), ("other", (1, 2, 3))):
        for host in hosts:
            put(parts, host, 0, NOON, f"both/{folder}")
        run(CONVERT, "--compact", f"both/{folder}")
    assert pieces_in("both") == 3
    assert "one/20260301" in run(CONVERT, "--compact", "both").stderr
    assert len(list(Path("both").rglob("*.pieces"))) == 2


def test_a_damaged_piece_is_named_and_spoils_nothing(parts):
    whole = Path("tree/from-0/0.piece").read_bytes()
    damaged = {"empty": b"", "cut": whole[:-9], "flipped": whole[:99] + b"\xff" + whole[100:],
               "text": b"<Error>AccessDenied</Error>", "later": whole[:8] + b"\2" + whole[9:]}
    for name, data in damaged.items():
        Path(f"tree/{name}.piece").write_bytes(data)
    os.mkfifo("tree/pipe.piece")
    Path("tree/loop").symlink_to(".")
    for command in (("-p", "tree", "-o", "out", "./app"), ("--compact", "tree")):
        said = run(CONVERT, *command).stderr
        assert all(f"tree/{name}.piece" in said for name in (*damaged, "pipe"))
        assert "tree/loop is left out" in said
        assert pieces_in("tree") == 12
    assert all(Path(f"tree/{name}.piece").exists() for name in damaged)
    compacted = next(Path("tree").glob("*.pieces"))
    assert "would be lost" in refusal("-p", "tree", "-o", compacted, "app")


def test_malformed_pieces_with_good_checksums_crash_nothing(parts):
    chance, whole = random.Random(2), Path("tree/from-0/0.piece").read_bytes()[:-4]
    for turn in range(400):
        data = bytearray(whole)
        data[chance.randrange(12, len(data) if turn % 2 else 70)] = chance.randrange(256)
        Path(f"tree/{turn}.piece").write_bytes(sealed(bytes(data)))
    run(CONVERT, "-p", "tree", "-o", "out", "./app")
    run(CONVERT, "--compact", "tree")


@pytest.mark.parametrize("name, samples", [("version-1.piece", 4), ("version-1.pieces", 13)])
def test_the_files_of_each_version_open(name, samples):
    hot = summary_of("-p", ROOT / "tests/data" / name)["binaries"][0]
    assert (hot["name"], hot["samples"]) == ("hot", samples) and hot["branches"] > 0


@pytest.fixture
def three_builds():
    """The first has run for longest, and runs still. The third is at its place, and has not run."""
    for age, flag, count in ((9, "-O1", 30), (2, "-O2", 5)):
        real = parts_of(build("app", "lopsided.c", RELOCATIONS, "-g", flag))
        for sequence in range(count):
            put(real, age, sequence, NOON - age * DAY + sequence * 8 * HOUR)
        Path("releases").mkdir(exist_ok=True)
        newest = shutil.copy("app", f"releases/{age}")
    build("app", "lopsided.c", RELOCATIONS, "-g", "-DEDITED")
    return build_id(newest)


def test_convert_falls_back_to_the_newest_build_that_has_pieces(three_builds):
    assert "--format yaml" in refusal("-p", "tree", "-o", "app.fdata", "./app")
    command = ("-p", "tree", "--format=yaml", "-o", "app.yaml", "./app")
    assert f"the place of build ID {three_builds}" in refusal(*command)
    said = run(CONVERT, "--search=releases", *command).stderr
    assert three_builds in said and "5 pieces from 1 host" in said
    assert " ./app -data app.yaml" in said
    run("sh", "-c", said.splitlines()[-1])
    assert run("./app.bolt").stdout == run("./app").stdout


def test_so_does_optimize(three_builds):
    report = optimize("--profile=tree", "--search=releases", "--no-measure", "--since=2026-01-01",
                      "./app")
    assert "5 pieces from 1 host" in report["said"] and is_bolted("app.bolt")
    assert "several builds" not in report["said"]

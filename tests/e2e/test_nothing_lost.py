"""No command destroys a profile, a recording, or a file that it did not write."""
import json
import os
import shutil
import signal
from pathlib import Path

import pytest

import perf_data
from attaching import Recorder, Service
from converting import CONVERT, REPORT, convert, counts, refusal, summary_of
from harness import RECORD, Output, build_hot, contents, record, run, wait_until

QUICK = ("--source=ip", "--tracker=perf")
LINES = "1 f 26 1 f 17 0 294129\n1 g 26 1 g 17 0 294129\n"


def as_old(files):
    return {f"{name}.old": data for name, data in files.items()}


def old_files():
    return {name: data for name, data in contents("p2b-out").items() if name.endswith(".old")}


@pytest.fixture(scope="module")
def good_run(tmp_path_factory, hot):
    return record(*QUICK, hot, 300, directory=tmp_path_factory.mktemp("good")).directory


@pytest.fixture
def earlier(good_run):
    """The files of a good run, which p2b-out now holds."""
    return contents(shutil.copytree(good_run, "p2b-out"))


def test_a_run_that_fails_at_once_replaces_nothing(earlier, source):
    said = run(RECORD, "-q", f"--source={source}", "sh", "-c", "exit 2", status=2).stderr
    assert "still holds the profiles of an earlier run" in said and "program failed" in said
    assert contents("p2b-out") == earlier


def current_files():
    return {name: data for name, data in contents("p2b-out").items() if name[-4:] != ".old"}


def take_rescued_samples():
    (path,) = Path("p2b-out").glob("profile-*.p2b")
    samples = summary_of("-p", path)["samples"]["used"]
    path.unlink()
    return samples


def test_a_short_run_replaces_only_if_it_succeeds(earlier, hot):
    said = run(RECORD, *QUICK, "sh", "-c", '"$0" 30; exit 2', hot, status=2).stderr
    assert f"got only {take_rescued_samples()} samples" in said and contents("p2b-out") == earlier
    assert "now end in .old" in record(*QUICK, hot, 30).stderr and old_files() == as_old(earlier)


def test_only_the_named_binary_is_weighed(earlier, hot):
    other = build_hot("other", "elsewhere")
    said = run(RECORD, *QUICK, "--binary", hot, other, 200, status=125).stderr
    assert str(other) in said and take_rescued_samples() > 100 and contents("p2b-out") == earlier


@pytest.mark.parametrize("options, time, status", [(["--format=llvm"], 50, 125), ([], 5, 0)])
def test_failed_and_tiny_runs_leave_the_old_set(earlier, hot, options, time, status):
    for _ in range(3):
        before = current_files()
        record(*QUICK, *options, hot, time, status=status)
    assert as_old(earlier).items() <= old_files().items()
    assert old_files()["profile.p2b.minor.old"] == before["profile.p2b"]


def test_a_new_build_counts_though_it_exits_with_1_and_can_be_undone():
    record(*QUICK, build_hot("app", "before"), 200)
    first = current_files()
    build_hot("app", "after")
    for _ in range(2):
        record(*QUICK, "sh", "-c", "./app 50; exit 1", status=1).assert_hot("app", "after")
    second = current_files()
    for now, old in ((first, second), (second, first)):
        run(CONVERT, "-p", "p2b-out/profile.p2b.old", "-o", "p2b-out")
        for name in ("app.fdata", "profile.p2b"):
            assert (current_files()[name], old_files()[f"{name}.old"]) == (now[name], old[name])


def test_converting_in_place_is_no_new_run(earlier, hot):
    record(*QUICK, hot, 30)
    run(CONVERT, "-p", "p2b-out", "-o", "p2b-out", "--format=preagg")
    assert old_files() == as_old(earlier) and {"hot.fdata", "hot.preagg"} <= set(current_files())


def test_appending_keeps_the_named_gcc():
    app = build_hot("app", "hot_function", "-g")
    headers = []
    for options in (["--format=gcc", "--gcc-version=16"], [], ["--gcc-version=12"], []):
        record(*QUICK, "--append", *options, app, 30)
        headers.append(Path("p2b-out/app.afdo").read_bytes()[4])
    assert headers == [3, 3, 2, 2]


def test_an_edit_is_seen_whatever_the_times(earlier, hot):
    Path("p2b-out/hot.fdata").write_text("edited")
    os.utime("p2b-out/summary.json", (1, 1))
    record(*QUICK, "--append", hot, 30)
    assert Path("p2b-out/hot.fdata.~1~").read_text() == "edited"


@pytest.mark.parametrize("append", [[], ["--append"]])
def test_a_summary_of_the_last_release(earlier, hot, append):
    summary = json.loads(earlier["summary.json"])
    del summary["failed"]
    for row in summary["binaries"]:
        del row["checksums"], row["gcc_version"], row["language"]
    Path("p2b-out/summary.json").write_text(json.dumps(summary))
    before = contents("p2b-out")
    output = record(*QUICK, *append, hot, 30)
    assert output.summary["runs"] == 1 + len(append) and not output.files("*~")
    assert old_files() == ({} if append else as_old(before))


def test_appending_next_to_nothing_keeps_the_recording(hot):
    options = (*QUICK, "--append", "--perf-data=p.data")
    record(*options, hot, 300)
    good = Path("p.data").read_bytes()
    for _ in range(2):
        run(RECORD, *options, "-F100", "sh", "-c", "exit 2", status=2)
    assert Path("p.data").read_bytes() == good
    for _ in range(2):
        record(*options, hot, 10)
    assert Path("p.data.old").read_bytes() == good


def test_a_recording_that_would_collide_is_refused(service, earlier):
    def refused(path):
        return run(RECORD, *QUICK, "--append", "--perf-data", path, "touch", "ran",
                   status=125).stderr

    for name in ("profile.p2b", "summary.json", "new.fdata", "../p2b-out/profile.p2b.old"):
        assert "give --perf-data another" in refused(f"p2b-out/{name}")
    assert "holds raw counts" in refused(shutil.copy("p2b-out/profile.p2b", "copy.p2b"))
    assert contents("p2b-out") == earlier
    with Service(service) as target, Recorder(*QUICK, "--append", "--perf-data=n.data", "-p",
                                              target.pid) as recorder:
        assert "another run is writing" in refused("./n.data")
        record(*QUICK, "--append", "--perf-data=p2b-out/m.data", "true")
        recorder.finish()
    assert not Path("ran").exists()


def test_an_empty_run_is_an_error_for_a_named_binary(earlier, hot):
    assert "error: p2b-out still holds" in run(RECORD, *QUICK, "-F1", "--binary", hot, "true",
                                               status=125).stderr
    assert contents("p2b-out") == earlier


def test_one_earlier_set_is_kept_and_can_be_put_back(earlier, hot):
    record(*QUICK, shutil.copy(hot, "./second"), 30)
    second = current_files()
    record(*QUICK, shutil.copy(hot, "./third"), 30)
    assert old_files() == as_old(second)
    run(CONVERT, "-p", "p2b-out/profile.p2b.old", "-o", "p2b-out")
    assert Path("p2b-out/second.fdata").read_bytes() == second["second.fdata"]
    assert "third.fdata.old" in old_files()


def test_snapshots_keep_the_earlier_run_and_not_each_other(earlier, service):
    with Service(service) as target, Recorder(*QUICK, "--snapshot-every=0.05", "-p",
                                              target.pid) as recorder:
        recorder.send_signal(signal.SIGUSR1)
        assert "no snapshot" in recorder.stderr.readline()
        # The next snapshot may have its temporary file there by now.
        assert {name: Path("p2b-out", name).read_bytes() for name in os.listdir("p2b-out")
                if not name.startswith(".")} == earlier
        target.tell("spin 200")
        wait_until(Path("p2b-out/service.fdata").exists)
        recorder.finish()
    assert old_files() == as_old(earlier)


def test_appending_keeps_the_old_set_and_profiles_whose_counts_are_gone(earlier, hot):
    os.remove("p2b-out/profile.p2b")
    del earlier["profile.p2b"]
    for _ in range(2):
        record(*QUICK, "--append", hot, 30)
        assert old_files() == as_old(earlier)


def test_a_recording_is_kept_too(hot):
    record(*QUICK, "--perf-data=perf.data", hot, 50)
    first = Path("perf.data").read_bytes()
    for directory in ("p2b-out", "another"):
        assert "perf.data is still the recording" in run(
            RECORD, *QUICK, "-F1", "-o", directory, "--perf-data=perf.data", "true").stderr
    assert Path("perf.data").read_bytes() == first
    record(*QUICK, "--perf-data=perf.data", hot, 30)
    assert Path("perf.data.old").read_bytes() == first != Path("perf.data").read_bytes()


@pytest.mark.parametrize("first, second", [([], []), (["--append"], []), ([], ["--append"])])
def test_a_directory_in_use_is_refused_before_the_run(service, good_run, first, second):
    with Service(service) as target, Recorder(*QUICK, *first, "-p", target.pid) as recorder:
        assert "another run is writing" in run(RECORD, *second, "touch", "ran", status=125).stderr
        assert "another run is writing" in refusal("-p", good_run, "-o", "p2b-out")
        assert not Path("ran").exists()
        recorder.kill()
        recorder.wait()
        run(RECORD, *QUICK, *second, "true")


def test_a_directory_is_free_once_the_profiles_are_written(hot):
    script = f"""until [ -e p2b-out/summary.json ]; do sleep 0.05; done
                 for try in $(seq 100); do "$0" {" ".join(QUICK)} "$1" 30 && exit; done"""
    assert record(*QUICK, "-d", 0.05, "sh", "-c", script, RECORD, hot).binaries["hot"]["files"]


@pytest.mark.parametrize("name", ["summary.json", "profile.p2b"])
def test_a_foreign_file_of_a_fixed_name(good_run, hot, name):
    mine = Path("p2b-out", name)
    mine.parent.mkdir()
    mine.write_text('{"version": 1, "binaries": []}')
    assert "would be lost" in run(RECORD, "touch", "ran", status=125).stderr
    assert "would be lost" in refusal("-p", good_run, "-o", "p2b-out")
    assert os.listdir("p2b-out") == [name] and not Path("ran").exists()
    mine.unlink()
    record(*QUICK, "sh", "-c", 'echo mine >"$1"; "$0" 30', hot, mine)
    assert Path(f"{mine}.~1~").read_text() == "mine\n"


@pytest.mark.parametrize("append", [[], ["--append"]])
def test_foreign_and_edited_profiles_are_moved_aside(earlier, hot, append):
    mine = {"hot.fdata": b"edited", "hot.preagg": b"mine", "hot.preagg.~1~": b"taken",
            "summary.json.old": b"a copy"}
    for name, data in mine.items():
        Path("p2b-out", name).write_bytes(data)
    output = record(*QUICK, "-q", *append, "--format=fdata,preagg", hot, 30)
    assert "kept as hot.fdata.~1~" in output.stderr and "kept as hot.preagg.~2~" in output.stderr
    output.assert_hot("hot", "hot_function")
    for _ in range(2):
        record(*QUICK, *append, hot, 30)
    assert set(mine.values()) <= set(contents("p2b-out").values())


def test_converting_nothing_replaces_nothing(earlier):
    Path("idle.data").write_bytes(perf_data.recording([perf_data.sample(2, 7, 0x1100)]))
    for output in ("p2b-out", "p2b-out/profile.p2b"):
        assert "stays as it is" in refusal("-p", "idle.data", "-o", output)
    assert contents("p2b-out") == earlier


@pytest.mark.parametrize("words, says", [
    ("-p a.p2b -o a.p2b --format fdata app", "holds raw counts"),
    ("-p b.preagg -o a.p2b --format preagg app", "holds raw counts"),
    ("-p a.p2b -o new --summary a.p2b app", "holds raw counts"),
    ("-p c.fdata -o a.p2b --format fdata", "holds raw counts"),
    ("-p c.fdata -o app", "is a binary"),
    ("-p b.preagg -o b.fdata --format fdata,preagg app", "is an input too"),
    ("-p preagg.fdata -o preagg.fdata app", "is an input too"),
    ("-p c.fdata,a.p2b -o new --summary c.fdata app", "is an input too"),
    ("-p map.csv --heatmap map app", "is an input too"),
    ("-p - -o b.preagg app", "is an input too"),
    ("-p a.p2b -o new --summary ./new app", "two outputs"),
])
def test_a_conversion_refuses_to_lose_a_file(good_run, hot, words, says):
    shutil.copy(hot, "app")
    shutil.copy(good_run / "profile.p2b", "a.p2b")
    Path("c.fdata").write_text(LINES)
    for name in ("b.preagg", "preagg.fdata", "map.csv"):
        Path(name).write_text("S 1000 5\n")
    before = contents(".")
    with open("b.preagg") as text:
        assert says in refusal(*words.split(), stdin=text)
    assert contents(".") == before


def test_raw_counts_are_replaced_only_by_raw_counts_and_then_kept(earlier):
    raw = "p2b-out/profile.p2b"
    assert "holds raw counts" in run(REPORT, "--html", raw, status=1).stderr
    run(CONVERT, "-p", f"{raw},{raw}", "-o", raw, "--summary=summary.json")
    assert Output(".").summary["runs"] == 2
    assert old_files() == {"profile.p2b.old": earlier["profile.p2b"]}


@pytest.mark.parametrize("kind", ["fdata", "preagg", "unsymbolized"])
def test_text_that_may_be_cut_in_its_last_count(recorded, kind):
    writing, reading = [f"--format={kind}"], "-p"
    if kind == "unsymbolized":
        writing, reading = ["--skip-symbolization"], "--up"
    run(CONVERT, "-p", recorded.directory, *writing, "-o", "whole", recorded.app)
    text = Path("whole").read_text()
    command = (CONVERT, "-q", "-o", "out.fdata", recorded.app, reading, "-")
    assert "line end" not in run(*command, input=text + "# no end").stderr
    whole = counts("out.fdata")
    last = len(text.splitlines())
    assert f"line {last} has no line end" in run(*command, input=text[:-1]).stderr
    assert counts("out.fdata") == whole
    within = text[:text.rindex("\n", 0, -1) + 4]
    assert "may be cut short" in run(*command, input=within, status=1).stderr


@pytest.mark.parametrize("nothing", ["", "\n", "no_lbr cycles\n", "boltedcollection\n"])
def test_an_empty_fdata_among_others_adds_nothing(good_run, hot, nothing):
    Path("empty.fdata").write_text(nothing)
    Path("full.fdata").write_text(LINES)
    assert convert("-p", "empty.fdata,full.fdata").decode() == LINES
    assert "empty.fdata: it is empty" in run(CONVERT, "-p", f"empty.fdata,{good_run}", "-o",
                                             "sum.p2b").stderr
    assert "is empty" in refusal("-p", "empty.fdata", "-o", "out.fdata", hot)
    assert Path("out.fdata").read_text() == LINES


def test_an_empty_file_of_another_kind_is_a_failed_copy(good_run):
    Path("host.p2b").touch()
    assert "host.p2b: it is empty" in refusal("-p", f"{good_run},host.p2b", "-o", "sum.p2b")

"""The output directory, the summary and what is said on stderr."""
import json
import os
import subprocess
from pathlib import Path

import pytest

import harness
from harness import RECORD, Output, build_hot, build_id, run


def test_default_run(hot):
    output = Output("p2b-out", run(RECORD, "--", hot))
    assert output.stdout == "done\n"
    assert f"source {output.summary['source']}:" in output.stderr
    assert output.summary["source_reason"] in output.stderr
    row = output.summary["binaries"][0]
    assert (row["path"], row["build_id"], row["files"]) == (str(hot), build_id(hot), ["hot.fdata"])
    assert row["samples"] > 0 and row["functions_hit"] >= 1 and row["density"] > 0
    assert "emit-relocs" not in output.stderr and "\x1b" not in output.stderr


@pytest.mark.parametrize("form", ["fdata", "preagg"])
def test_suggested_command_works(record, hot, form):
    output = record(f"--format={form}", hot)
    assert output.files("hot.*") == [f"hot.{form}"]
    log = run("sh", "-c", output.suggested_command()).stdout
    assert " 0 out of " not in log and "have non-empty execution profile" in log
    assert run("./hot.bolt").stdout == "done\n"


def test_plain_samples_equal_perf2bolts(hot):
    output = harness.record("--source=ip", "--format=fdata,preagg", hot)
    run("perf2bolt-22", hot, "--pa", "--ba", "-p", "p2b-out/hot.preagg", "-o", "oracle.fdata")
    assert sorted(harness.fdata_lines("oracle.fdata")) == sorted(
        harness.fdata_lines(output.directory / "hot.fdata"))
    assert Path("p2b-out/hot.fdata").read_text().startswith("no_lbr ")


def test_notes_on_thin_profiles_and_missing_relocations():
    output = harness.record("--source=ip", "-F", "200", build_hot("app"), "100")
    assert "is thin" in output.stderr and "times as long" in output.stderr
    assert "without -Wl,--emit-relocs" in output.stderr
    assert "-reorder-functions" not in output.suggested_command()


@pytest.mark.parametrize("rate, low, high", [("-F1000", 300, 600), ("-c4000000", 75, 150)])
def test_rate_options(hot, rate, low, high):
    output = harness.record("--source=ip", rate, hot, "500")
    if "cycles, period" in output.summary["event"]:
        high *= 6  # The period is then in cycles, of which a nanosecond has one to six.
    assert low <= output.summary["samples"]["seen"] <= high


def test_quiet(record, hot):
    assert record("-q", hot).stderr == ""


def test_a_new_run_removes_outdated_profiles_only(record, hot):
    record(build_hot("earlier"))
    Path("p2b-out/mine.fdata").write_text("kept")
    files = record(hot).files()
    assert "earlier.fdata" not in files and {"mine.fdata", "hot.fdata"} <= set(files)


def test_concurrent_appends_add_up(hot):
    command = [RECORD, "--source=ip", "--append", "-F1000", hot, "100"]
    runs = [subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
            for _ in range(12)]
    totals = sorted(int(child.communicate()[1].splitlines()[1].split()[1]) for child in runs)
    output = Output("p2b-out")
    assert output.summary["runs"] == 12
    assert len(set(totals)) == 12 and totals[-1] == output.summary["samples"]["used"]
    in_fdata = sum(int(fields[-1]) for fields in harness.fdata_lines("p2b-out/hot.fdata"))
    row = output.binaries["hot"]
    assert in_fdata == row["samples"] - sum(row["dropped"].values()) > 700


def test_append_keeps_the_profile_of_a_binary_that_is_gone(record):
    first = build_id(build_hot("app", "before"))
    record("--append", "./app")
    build_hot("app", "after")
    output = record("--append", "./app")
    output.assert_hot(f"app-{first[:12]}", "before")
    output.assert_hot("app", "after")
    assert output.files("app*") == [f"app-{first[:12]}.fdata", "app.fdata"]


def test_append_refuses_a_damaged_profile_before_the_run(hot):
    harness.record(hot)
    damaged = Path("p2b-out/profile.p2b").read_bytes()[:-5]
    Path("p2b-out/profile.p2b").write_bytes(damaged)
    done = run(RECORD, "--append", hot, status=125)
    assert done.stdout == "" and "damaged or cut short" in done.stderr
    assert Path("p2b-out/profile.p2b").read_bytes() == damaged


def test_a_run_is_rescued_if_the_profile_is_damaged_meanwhile(hot):
    done = run(RECORD, "--append", "sh", "-c", '"$0"; echo x >p2b-out/profile.p2b', hot, status=125)
    assert next(Path("p2b-out").glob("profile-*.p2b")).name in done.stderr


@pytest.mark.parametrize("directory", ["/proc/self", "/proc/none/out", "file", "file/out"])
def test_unwritable_directory_is_refused_before_the_run(directory):
    Path("file").touch()
    done = run(RECORD, "-o", directory, "touch", "ran", status=125)
    assert "choose another directory with -o" in done.stderr and not Path("ran").exists()


def test_the_program_may_remove_the_directory(hot):
    harness.record("sh", "-c", 'rm -r p2b-out; "$0"', hot).assert_hot("hot", "hot_function")


def test_failed_writes_leave_earlier_files_whole(hot):
    before = {name: Path("p2b-out", name).read_bytes() for name in harness.record(hot).files()}
    done = run("prlimit", "--fsize=20", RECORD, "--append", hot, status=125)
    assert "File too large" in done.stderr
    assert {path.name: path.read_bytes() for path in Path("p2b-out").iterdir()} == before


def test_planted_symlinks_are_replaced_not_followed(hot):
    os.mkdir("p2b-out")
    Path("victim").write_text("kept")
    for name in ("hot.fdata", "summary.json", "profile.p2b", ".p2b-partial"):
        os.symlink("../victim", f"p2b-out/{name}")
    harness.record(hot).assert_hot("hot", "hot_function")
    assert Path("victim").read_text() == "kept"


@pytest.mark.parametrize("arguments, says", [
    ([], "no program to run"),
    (["--source=lbr", "true"], "choose from auto, hardware"),
    (["--format=json", "true"], "choose from fdata, preagg"),
    (["-F", "0", "true"], "above 0"),
    (["-F", "9", "-c", "9", "true"], "give one of them"),
    (["--nonsense", "true"], "unrecognized option"),
])
def test_bad_usage(arguments, says):
    assert says in run(RECORD, *arguments, status=125).stderr
    assert os.listdir() == []


@pytest.mark.parametrize("arguments", [
    ["-qoout", "-F99", "--source=ip"],
    ["--quiet", "--out", "out", "--freq=99", "--sou", "ip", "--"],
    ["-qo", "out", "--source", "ip", "-F", "99"],
])
def test_the_spellings_of_getopt(arguments, hot):
    done = run(RECORD, *arguments, "sh", "-c", f'{hot} 100 >&2; echo "$@"', "sh", "-q", "--", "-o")
    assert done.stdout == "-q -- -o\n" and "p2b-record" not in done.stderr
    summary = harness.Output("out").summary
    assert summary["source"] == "ip" and "99" in summary["event"]


def test_check_agrees_with_a_real_run(hot):
    rows = dict((line[:15].strip(), line[15:]) for line in run(RECORD,
                                                               "--check").stdout.splitlines())
    assert {"PMU", "branch depth", "rights", "BPF", "ptrace"} <= rows.keys()
    assert rows["would choose"].startswith(harness.record(hot).summary["source"] + ":")
    if rows["PMU"].startswith("none"):
        done = run(RECORD, "--source=hardware", hot, status=125)
        assert "has no PMU" in done.stderr and "works here" in done.stderr and done.stdout == ""
        assert "-e needs a PMU" in run(RECORD, "-e", "r20c4", hot, status=125).stderr


def test_check_as_json(hot):
    report = json.loads(run(RECORD, "--check", "--json").stdout)
    assert (report["linux"], report["architecture"]) == (os.uname().release, os.uname().machine)
    assert [row["name"] for row in report["sources"]] == ["hardware", "spe", "lookahead", "ip"]
    for row in report["sources"]:
        done = run(RECORD, "--source", row["name"], hot, 1, status=0 if row["works"] else 125)
        assert (row["problem"] or row["event"]) in done.stderr
    assert report["choice"]["name"] == harness.record(hot).summary["source"]


def test_plain_samples_do_not_make_a_few_stacks_enough(hot):
    assert "is thin" in harness.record("--source=lookahead", "--overhead=2", hot, 200).stderr
    said = harness.record("--source=ip", "--append", hot, 100).stderr
    assert "plain samples were left out" in said and "samples, of 100 wanted" in said

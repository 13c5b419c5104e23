"""BOLT's YAML, and profiles that are used on a later build."""
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from converting import CONVERT, refusal
from harness import BUILD, RECORD, build, build_id, contents, record, run
from optimizing import RELOCATIONS, build_library, build_library_user, is_bolted, optimize, script

QUICK = ("--source=lookahead", "--overhead=100")


def build_app(*flags, path="app"):
    return build(path, "lopsided.c", RELOCATIONS, *flags)


def functions_of(yaml):
    return set(re.findall(r"^  - name: +'?(\w+)", Path(yaml).read_text(), re.M))


def functions_used(binary, profile, *flags):
    run("llvm-bolt-22", binary, "-data", profile, "-o", "/dev/null", "-w", "used.yaml", *flags)
    return functions_of("used.yaml")


def test_the_advised_command_takes_a_later_build():
    output = record(*QUICK, "--format=fdata,yaml", build_app())
    command = shlex.split(output.stderr.rpartition("next:\n")[2].splitlines()[0])
    build_app("-DEDITED")
    assert "step" not in functions_used("app", "p2b-out/app.fdata")
    run(*command, "-w", "used.yaml")
    assert functions_of("used.yaml") >= {"step", "steady", "main"}
    assert run("./app.bolt").stdout == output.stdout


def test_yaml_of_an_optimised_binary_is_of_the_original():
    record(*QUICK, build_app())
    run("llvm-bolt-22", "app", "-data", "p2b-out/app.fdata", "-o", "app.bolt", "--enable-bat",
        "-reorder-blocks=ext-tsp", "-split-functions", "-reorder-functions=cdsort")
    os.rename("app", "original")
    record(*QUICK, "--format=yaml", "./app.bolt")
    assert functions_used("original", "p2b-out/app.bolt.yaml") >= {"step", "churn", "steady"}
    assert "step" in functions_used(build_app("-DEDITED"), "p2b-out/app.bolt.yaml",
                                    "-infer-stale-profile")


def test_perf2bolts_options_write_what_llvm_bolt_does(recorded):
    convert = (BUILD / "p2b-perf2bolt", "-p", recorded.data, recorded.app)
    run(*convert, "-o", "out", "-w", "beside")
    run(*convert, "-o", "instead", "--profile-format=yaml")
    assert Path("out").read_text() == (recorded.directory / "app.fdata").read_text()
    run("llvm-bolt-22", recorded.app, "-data", "out", "-o", "/dev/null", "-w", "theirs")
    assert Path("beside").read_text() == Path("instead").read_text()
    assert (Path("beside").read_text().partition("functions:")[2]
            == Path("theirs").read_text().partition("functions:")[2])
    assert "two outputs" in refusal(*convert[1:], "-o", "out", "-w", "out")
    assert "twice" in refusal(*convert[1:], "-o", "out", "-w", "other", "--format=yaml")


def test_yaml_of_plain_samples_and_of_a_deleted_binary():
    build_app(path="a b$(x)")
    record("--source=ip", "--format=yaml", "sh", "-c", '"$0"; mv "$0" app', "./a b$(x)")
    assert "step" in functions_used("app", "p2b-out/a b$(x).yaml")


def test_a_missing_llvm_bolt_is_said_before_the_run():
    said = run(RECORD, "--format=yaml", "/bin/touch", "ran", status=125,
               env={"PATH": "/nowhere"}).stderr
    assert "apt install bolt-22" in said and not Path("ran").exists()


def test_a_failing_llvm_bolt_loses_nothing(recorded):
    os.mkdir("bin")
    os.mkdir("temporary")
    script("bin/llvm-bolt", "echo 'BOLT-ERROR: no luck'; exit 1")
    Path("app.yaml").write_text("earlier")
    environment = {"PATH": f"{Path('bin').absolute()}:{os.defpath}", "TMPDIR": "temporary"}
    said = run(CONVERT, "-p", recorded.data, "-o", "app.fdata", "-w", "app.yaml", recorded.app,
               status=1, env=environment).stderr
    assert "no luck" in said and Path("app.yaml").read_text() == "earlier"
    assert Path("app.fdata").stat().st_size and not contents("temporary")


def assert_matched(report):
    row = report["binaries"][0]
    # `steady` is as it was, `step` has another branch, and `churn` another name.
    assert min(row["stale"].values()) > 0.05
    assert sum(row["stale"].values()) == pytest.approx(1, 1e-4)
    assert f"{100 * row['stale']['inferred']:.1f}% was inferred" in report["said"]
    assert "inferred profile for" in Path(row["log"]).read_text()
    assert is_bolted("app.bolt") and report["steps"][0]["checked"]


def test_optimize_finds_the_build_that_it_trained():
    build_app()
    assert optimize("--no-measure", "./app")["binaries"][0]["stale"] is None
    build_app("-DEDITED")
    for _ in range(2):
        assert_matched(optimize("--no-measure", "--profile=p2b-out", "./app"))


def test_optimize_takes_a_profile_of_yesterdays_optimised_build():
    build_app()
    optimize("--no-measure", "./app")
    os.mkdir("server")
    record(*QUICK, shutil.copy("app.bolt", "server/app"), directory="production")
    shutil.rmtree("server")
    build_app("-DEDITED")
    for _ in range(2):
        assert_matched(optimize("--no-measure", "--profile=production", "./app"))


@pytest.mark.parametrize("way", ["search", "yaml", "in place"])
def test_optimize_with_the_earlier_build_elsewhere(way):
    earlier = build_app(path="server/app")
    record(*QUICK, f"--format={'yaml' if way == 'yaml' else 'fdata'}", earlier,
           directory="production")
    build_app("-DEDITED")
    options = ["--no-measure", "--profile=production"]
    if way != "in place":
        os.rename("server", "archive")
    if way == "search":
        assert build_id("archive/app") in optimize(*options, "./app", status=1)["said"]
        options.append("--search=archive")
    assert_matched(optimize(*options, "./app"))
    assert not list(Path().glob("*/app.bolt"))


def test_optimize_prefers_enough_counts_of_the_present_build():
    record(*QUICK, "--depth=100", "sh", "-c", '"$0"; "$0"; "$0"', build_app(), directory="all")
    shutil.copy("app", "all/earlier")
    build_app("-DEDITED")
    options = ("--no-measure", "--profile=all/profile.p2b", "--binary=app")
    record("--source=lookahead", "--overhead=5", "--append", "./app", directory="all")
    assert optimize(*options)["binaries"][0]["stale"]
    for _ in range(20):
        record(*QUICK, "--depth=100", "--append", "./app", directory="all")
        report = optimize(*options)
        if not report["binaries"][0]["stale"]:
            break
    assert report["binaries"][0]["enough"] and "an earlier one are left out" in report["said"]


def test_the_shares_of_plain_samples_and_of_functions_that_lto_renumbers():
    build_app("-Dsteady=first")
    run("objcopy", "--redefine-sym=first=steady.llvm.1", "app")
    record("--source=ip", "--format=yaml", "sh", "-c", "./app; ./app; ./app")
    build_app("-Dsteady=second", "-Wl,--build-id=0x1234567812345678")
    run("objcopy", "--redefine-sym=second=steady.llvm.2", "app")
    assert optimize("--no-measure", "--profile=p2b-out", "./app")["binaries"][0]["stale"] == {
        "exact": 1, "inferred": 0, "lost": 0}


def test_optimize_takes_a_rebuilt_library():
    build_library()
    build_library_user()
    optimize("--no-measure", "./app")
    build_library("lib/libwork.so", "-DSALT=1")
    rows = optimize("--no-measure", "--profile=p2b-out", "./app")["binaries"]
    assert [row["stale"] is None for row in rows] == [True, False]
    assert rows[1]["stale"]["lost"] < 0.01 and is_bolted("lib/libwork.so.bolt")

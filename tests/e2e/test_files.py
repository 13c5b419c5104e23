"""Binaries are known by what they are, not by their names."""
import functools
import os
import shutil
from pathlib import Path

import pytest

import harness
from harness import build, build_hot, build_id, run


@pytest.fixture
def record(way):
    return functools.partial(harness.record, *way)


def test_symlink_and_spaces(record):
    os.symlink(build_hot("my dir/real app"), "link")
    record("--binary=link", "./link").assert_hot("real app", "hot_function")


@pytest.mark.parametrize("flag", ["-Wl,--build-id", "-Wl,--build-id=none"])
@pytest.mark.parametrize("change", ["rm app", "mv other app"])
def test_file_gone_while_it_runs(record, flag, change):
    build_hot("app", "original", flag)
    build_hot("other", "impostor", flag)
    output = record("sh", "-c", f"./app 500 & sleep 0.25; {change}; wait")
    output.assert_hot("app", "original", share=0.9)


@pytest.mark.parametrize("flag", ["-Wl,--build-id", "-Wl,--build-id=none"])
def test_file_overwritten_in_place_gets_no_wrong_profile(record, flag):
    build_hot("app", "original", flag)
    build_hot("other", "successor", flag)
    output = record("sh", "-c", "./app; cat other >app; ./app")
    rows = [row for row in output.summary["binaries"] if row["name"].startswith("app")]
    lost, kept = sorted(rows, key=lambda row: row["files"])
    assert lost["files"] == [] and "overwritten" in lost["problem"]
    output.assert_hot(kept["name"], "successor")


@pytest.mark.parametrize("style", ["none", "0x01", "md5", "sha1", "0x" + "ab" * 100])
def test_build_id_of_any_length(record, style):
    app = build_hot("app", "hot_function", f"-Wl,--build-id={style}")
    output = record("--binary", app, app)
    output.assert_hot("app", "hot_function")
    stated = style[2:] if style.startswith("0x") else None
    assert output.binaries["app"]["build_id"] == (
        build_id(app) if style in ("md5", "sha1") else stated)


def test_two_files_of_one_name(record):
    apps = {name: build_hot(f"{name}/app", name) for name in ("left", "right")}
    output = record("sh", "-c", "left/app; right/app")
    for name, app in apps.items():
        output.assert_hot(f"app-{build_id(app)[:12]}", name)
    assert "app.fdata" not in output.files()


@pytest.mark.parametrize("flag", ["-Wl,--build-id", "-Wl,--build-id=none"])
@pytest.mark.parametrize("place", ["app.debug", ".debug/app.debug"])
def test_debug_link(record, flag, place):
    build_hot("app", "hot_function", flag)
    os.mkdir(".debug")
    run("objcopy", "--only-keep-debug", "app", place)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={place}", "app")
    record("./app").assert_hot("app", "hot_function")

    run("objcopy", "--only-keep-debug", build_hot("other", "impostor", flag), place)
    output = record("./app")
    assert output.binaries["app"]["symbols"] == "none" and "is stripped" in output.stderr


def test_build_id_directory(record):
    identity = build_id(build_hot("app"))
    debug_file = Path(f"debug/.build-id/{identity[:2]}/{identity[2:]}.debug")
    debug_file.parent.mkdir(parents=True)
    run("objcopy", "--only-keep-debug", "app", debug_file)
    run("strip", "app")
    record("--debug-dir=debug", "./app").assert_hot("app", "hot_function")


def test_named_unstripped_copy_gives_the_symbols(record, hot):
    run("strip", hot, "-o", "deployed")
    output = record("--binary", hot, "./deployed")
    output.assert_hot("hot", "hot_function")
    assert output.files("*.fdata") == ["hot.fdata"]


def test_naming_the_launcher(record):
    library = build_hot("libwork.so", "work", "-shared", "-fPIC")
    launcher = build("launcher", "loader.c")
    output = record("-q", "--binary", launcher, launcher, f"{library}:work", status=125)
    assert build_id(launcher) in output.stderr
    assert f"libwork.so (build ID {build_id(library)})" in output.stderr
    assert output.files() == ["profile.p2b", "summary.json"]


def test_naming_another_build(record):
    old, new = build_hot("old/app", "before"), build_hot("new/app", "after")
    output = record("--binary", old, new, status=125)
    assert build_id(old) in output.stderr
    assert f"{build_id(new)}): another build of that name" in output.stderr
    assert output.files("*.fdata") == []


def test_naming_a_script_is_refused_before_the_run():
    Path("run.sh").write_text("#!/bin/sh\n")
    done = run(harness.RECORD, "--binary=run.sh", "touch", "ran", status=125)
    assert "run.sh is not an ELF file" in done.stderr and not Path("ran").exists()


def test_bolted_binary_gets_no_misleading_profile(record, hot):
    run("llvm-bolt-22", hot, "-o", "bolted")
    output = record("./bolted")
    assert "already rewritten" in output.stderr and "bolted.fdata" not in output.files()


def test_hostile_name_stays_text(record, hot):
    name = os.fsdecode(b"-a'$(touch pwned)\x1b[2J\n\xff\"")
    shutil.copy(hot, name)
    output = record(f"./{name}")
    assert "\x1b" not in output.stderr
    output.assert_hot("-a'$(touch pwned)_[2J__\"", "hot_function")
    run("bash", "-c", output.suggested_command())
    assert run(next(Path().absolute().glob("*.bolt"))).stdout == "done\n"
    assert not Path("pwned").exists()

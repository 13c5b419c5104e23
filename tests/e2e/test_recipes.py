"""The recipes of docs/builds.md, as they stand there, with the build installed."""
import json
import os
import re
import shutil
from pathlib import Path

import pytest

from converting import CONVERT, convert
from harness import BUILD, PROGRAMS, ROOT, build_hot, record, run


def recipe(heading):
    return re.search(rf"## {heading}\n.*?```\w+\n(.*?)```", (ROOT / "docs/builds.md").read_text(),
                     re.S)[1]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("with space")
    run("cmake", "--install", BUILD, "--prefix", folder)
    return folder


@pytest.fixture(autouse=True)
def project(prefix, monkeypatch, in_scratch_directory):
    monkeypatch.setenv("PATH", f"{prefix}/bin:/usr/lib/llvm-22/bin:/usr/bin:/bin")
    shutil.copy(PROGRAMS / "trainee.c", "app.c")


def assert_optimised(directory, name="app", prints="done\n", logs=None):
    """Returns llvm-bolt's messages."""
    log = Path(directory, logs or f"{name}.profiles", f"optimize/{name}.log").read_text()
    assert re.search(r"[1-9]\d* out of \d+ functions in the binary .* have non-empty", log)
    assert "possibly stale" not in log and run(f"{directory}/{name}.bolt").stdout == prints
    return log


def cmake_project(text, *options):
    Path("CMakeLists.txt").write_text(text)
    run("cmake", "-B", "build", "-DCMAKE_BUILD_TYPE=Release", *options)
    return "cmake", "--build", "build", "--target", "app-bolt"


def test_cmake():
    building = cmake_project(recipe("CMake"))
    assert "checked: the same" in run(*building).stderr
    assert "basic block reordering" in assert_optimised("build")
    assert "Recording" not in run(*building).stdout
    os.utime("app.c")
    assert "Recording" in run(*building).stdout


def test_cmake_with_plain_samples_only_orders_functions():
    options = ("OPTIONS --runs 1 RECORD_OPTIONS --source ip --format preagg "
               "BOLT_OPTIONS -reorder-functions=hfsort -dyno-stats")
    run(*cmake_project(recipe("CMake").replace("--train", f"--train {options}")))
    log = assert_optimised("build")
    assert Path("build/app.profiles/app.preagg").exists()
    assert "basic block reordering" not in log and "dynostats" in log


@pytest.mark.parametrize("command", ["false", "true"])
def test_cmake_fails_without_training(command):
    run(*cmake_project(recipe("CMake").replace("app --train", command)), status=2)
    assert not Path("build/app.bolt").exists()


def test_make():
    shutil.copy("app.c", "other.c")
    Path("Makefile").write_text(recipe("Make") + recipe("Make").replace("app", "other"))
    run("make", "-j2", "app.bolt", "other.bolt")
    assert_optimised(".")
    assert_optimised(".", "other")


def test_cargo(monkeypatch):
    monkeypatch.setenv("CARGO_HOME", str(Path("cargo").absolute()))
    Path("Cargo.toml").write_text('[package]\nname = "app"\nversion = "1.0.0"\n')
    os.mkdir("src")
    shutil.copy(PROGRAMS / "collatz.rs", "src/main.rs")
    said = run("sh", "-ec", recipe("Cargo").replace("--build", "--no-measure --build")).stderr
    assert "rustc's build with the profile" in said
    assert_optimised("target/release", prints=run("target/release/app").stdout,
                     logs="../../p2b-out")


def test_a_ci_job_fails_without_the_gain():
    """The program runs for a fixed time, whatever its speed."""
    Path("Makefile").write_text(recipe("Make"))
    run("sh", "-ec", recipe("A CI job").replace("--json", "--json --measure-time 5"), status=3)
    assert json.loads(Path("result.json").read_text())["steps"][0]["checked"]
    assert Path("report.html").stat().st_size


def test_a_fleet_merges_in_a_tree_as_at_once():
    run("gcc", "-O2", "app.c", "-o", "app")
    hosts = [f"host{number}.p2b" for number in (3, 1, 4, 2)]
    for host, command in zip(hosts, (["./app"], ["--call-graph", "./app"], ["./app"],
                                     [build_hot("older/app"), 100])):
        shutil.copy(record("--source=lookahead", "--overhead=20",
                           *command).directory / "profile.p2b",
                    host)
    run("sh", "-ec", recipe("A few hosts"))
    run(CONVERT, "-p", ",".join(hosts), "-o", "at-once.p2b")
    assert Path("all.p2b").read_bytes() == Path("at-once.p2b").read_bytes()
    assert Path("app.fdata").read_bytes() == convert("-p", ",".join(hosts[:3]), "app") != b""

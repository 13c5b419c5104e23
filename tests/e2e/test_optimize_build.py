"""p2b-optimize --build, with the real compilers."""
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import PROGRAMS, record, run
from optimizing import build_app, fake_bolt, is_bolted, optimize


@pytest.fixture(autouse=True)
def project(in_scratch_directory, monkeypatch):
    for name in ("CC", "CXX", "CFLAGS", "CXXFLAGS", "LDFLAGS", "RUSTFLAGS"):
        monkeypatch.delenv(name, raising=False)
    shutil.copy(PROGRAMS / "optimizee.c", "app.c")


def kept(report):
    return {step["name"]: step["kept"] for step in report["steps"]}


@pytest.mark.parametrize("compiler, name, flag", [
    ("gcc", "GCC", "-fprofile-partial-training -fauto-profile="),
    ("clang-22", "clang", "-fpseudo-probe-for-profiling -fprofile-sample-use="),
])
def test_the_whole_ladder(compiler, name, flag):
    Path("Makefile").write_text(f"CC = {compiler}\n")
    report = optimize("--no-measure", "--build=make -B app", "./app")
    assert report["compiler"]["name"] == name and kept(report) == {"compiler": True, "bolt": True}
    profile = report["compiler"]["profile"]
    assert f"-O2 -g {flag}{profile}" in Path("p2b-out/optimize/rebuild.txt").read_text()
    assert b"library_work" in Path(profile).read_bytes() and is_bolted("app.bolt")


def test_it_starts_from_a_profile_of_the_present_build():
    record(build_app("app", "-g"), 100000, stdin=subprocess.DEVNULL)
    given = Path("p2b-out/profile.p2b").read_bytes()
    report = optimize("--no-measure", "--profile=p2b-out", "--build=make -B app", "./app")
    assert len(report["training"]) == 1 and kept(report) == {"compiler": True, "bolt": True}
    assert Path("p2b-out/profile.p2b").read_bytes() == given


@pytest.mark.parametrize("build, says", [
    ("true", "left ./app as it was"),
    ("cc -O2 app.c -o app", "ignored CFLAGS"),
    ("cc -O2 -g app.c $LDFLAGS -o app -fno-auto-profile", "did not read the profile"),
    ("rm -f app.o; case $CFLAGS in *auto-profile*) ;; *) rm app; esac; make app",
     "did not read the profile"),
    ("echo oops; false", "the build exited with status 1"),
])
def test_a_build_that_does_not_follow_is_noticed(build, says):
    build_app()
    assert says in optimize("--no-measure", f"--build={build}", "./app", status=1)["error"]


def ladder_with(flag_without_profile, flag_with_profile, **options):
    build = (f"case $CFLAGS in *profile*) x='{flag_with_profile}';; *) x='{flag_without_profile}';;"
             " esac; cc $CFLAGS $x app.c $LDFLAGS -o app")
    return optimize(*fake_bolt(), "--test=./app 1", "--measure-time=3", f"--build={build}",
                    "./app", 100000, **options)


def test_each_step_has_its_gain():
    build_app("fakes/app", "-DNAP_MS=40")
    report = ladder_with("-DNAP_MS=160", "-DNAP_MS=80")
    compiler, bolt, both = (step["timing"]["gain"]["percent"] for step in report["steps"])
    assert 30 < compiler < 110 and 30 < bolt < 110 and 150 < both == report["gain"]["percent"]


@pytest.mark.parametrize("harm, status", [("-DNAP_MS=160", 0), ("-DSALT=1", 2)])
def test_a_step_that_harms_is_dropped_and_undone(harm, status):
    build_app("fakes/app", "-DNAP_MS=40")
    report = ladder_with("-DNAP_MS=80", harm, status=status)
    assert kept(report) == {"compiler": False, "bolt": True}
    assert "auto-profile" not in run("readelf", "--debug-dump=info", "app").stdout


def test_the_compilers_build_is_the_result_if_bolt_slows_it():
    build_app("fakes/app", "-DNAP_MS=120")
    assert kept(ladder_with("-DNAP_MS=120", "-DNAP_MS=40")) == {"compiler": True, "bolt": False}
    assert Path("app.bolt").read_bytes() == Path("app").read_bytes()


def test_a_minor_program_that_the_rebuild_breaks_is_noticed():
    build = "make -B app; case $CFLAGS in *profile*) echo echo 1;; *) echo echo 2;; esac >helper"
    report = optimize("--no-measure", f"--build={build}", "sh", "-c", "./app; sh helper", status=2)
    assert not kept(report)["compiler"]

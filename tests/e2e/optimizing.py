"""Runs p2b-optimize, with the real llvm-bolt or with one whose output the test chooses."""
import json
import subprocess
from pathlib import Path

from harness import BUILD, build, run

OPTIMIZE = BUILD / "p2b-optimize"
UNSHARE = 272
RELOCATIONS = "-Wl,--emit-relocs"


def optimize(*arguments, prefix=(), **options):
    """The JSON report, with the messages under "said"."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = run(*prefix, OPTIMIZE, "--json", *arguments, **options)
    assert not list(Path().rglob(".p2b-*"))
    return {**json.loads(done.stdout), "said": done.stderr}


def build_app(path="app", *flags):
    return build(path, "optimizee.c", RELOCATIONS, *flags)


def build_library(path="lib/libwork.so", *flags):
    return build_app(path, "-DLIBRARY", "-shared", "-fPIC", *flags)


def build_library_user(path="app", *flags):
    return build_app(path, "-DUSES_LIBRARY", "-Llib", "-lwork", "-Wl,-rpath,$ORIGIN/lib", *flags)


def script(path, text):
    Path(path).write_text(f"#!/bin/sh\n{text}\n")
    Path(path).chmod(0o755)
    return Path(path).absolute()


def fake_bolt():
    """The options for an llvm-bolt that gives the file of the same name in fakes/, or its input."""
    return "--bolt", script("fake-bolt", f'''
[ "$1" = --version ] && exec echo LLVM version 22.0.0
fake={Path("fakes").absolute()}/$(basename "$1")
[ -e "$fake" ] || fake=$1
cp "$fake" "$5"''')


def is_bolted(path):
    return ".note.bolt_info" in run("readelf", "-S", "-W", path).stdout

"""Builds, records and optimises explained.c, once for all the tests of p2b-report."""
import functools
import json
import types

from converting import REPORT
from harness import build, record, run

LOOKAHEAD = ["--source=lookahead", "--overhead=100"]
BOLT_FLAGS = ["-reorder-blocks=ext-tsp", "-split-functions", "-split-all-cold", "--enable-bat",
              "-update-debug-sections"]


def build_app(output, library_folder, *flags, compiler="gcc"):
    return build(output, "explained.c", *flags, f"-L{library_folder}", "-lexplained",
                 f"-Wl,--emit-relocs,-rpath,{library_folder}", compiler=compiler)


def bolt(app, profile, output, log, *flags):
    done = run("llvm-bolt-22", app, "-data", profile, "-o", output, "-v=1", *flags)
    log.write_text(done.stdout + done.stderr)
    return log


@functools.cache
def explained(folder):
    """The optimised build ran under a name that is gone, and is now in `kept`."""
    build(folder / "libexplained.so", "explained.c", "-g", "-DLIBRARY", "-shared", "-fPIC")
    app = build_app(folder / "app", folder, "-g")
    record(*LOOKAHEAD, app, directory=folder / "before")
    log = bolt(app, folder / "before/app.fdata", folder / "trial", folder / "log", *BOLT_FLAGS)
    record(*LOOKAHEAD, folder / "trial", directory=folder / "after")
    (folder / "kept").mkdir()
    return types.SimpleNamespace(
        folder=folder, app=app, before=folder / "before", after=folder / "after", log=log,
        optimised=(folder / "trial").rename(folder / "kept/app.bolt"),
        both=["--diff", "--search", folder / "kept", folder / "before", folder / "after"])


def report(*arguments):
    return json.loads(run(REPORT, "--json", *arguments).stdout)


def function(name, *arguments):
    [chosen] = report("--function", name, *arguments)["profiles"][-1]["chosen"]
    return chosen


def instructions(chosen):
    return [insn for block in chosen["blocks"] for insn in block["instructions"]]

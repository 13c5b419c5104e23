"""The commands of docs/guide.md and docs/propeller.md, as they stand there."""
import re
import shutil

import pytest

from harness import BUILD, PROGRAMS, ROOT, run


@pytest.mark.parametrize("compiler", ["clang", "gcc"])
def test_from_source_to_bolt(compiler):
    with_clang, with_gcc = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/guide.md").read_text(),
                                      re.S)
    steps = with_clang if compiler == "clang" else with_gcc + with_clang[with_clang.index("# 3."):]
    shutil.copy(PROGRAMS / "callers.c", "app.c")
    done = run("sh", "-ec", f'PATH="$0:/usr/lib/llvm-22/bin:$PATH"\n{steps}', BUILD)
    assert re.search(r"[1-9]\d* out of \d+ functions in the binary .* have non-empty", done.stdout)
    assert "stale" not in done.stdout + done.stderr and run("./app.bolt").stdout == "done\n"


def test_propeller():
    steps = re.search(r"```sh\n(.*?)```", (ROOT / "docs/propeller.md").read_text(), re.S)[1]
    shutil.copy(PROGRAMS / "lopsided.c", "app.c")
    done = run("sh", "-ec", f'PATH="$0:/usr/lib/llvm-22/bin:$PATH"\n{steps}', BUILD)
    assert run("./app.propeller").stdout == done.stdout
    assert " step.cold\n" in run("nm", "app.propeller").stdout

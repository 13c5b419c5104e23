"""tools/layers, on small trees that break its rules."""
from pathlib import Path

import pytest

from harness import run

LAYERS = Path(__file__).resolve().parents[2] / "tools/layers"


def check(includes):
    run("git", "init")
    for source, header in includes.items():
        Path(source).parent.mkdir(parents=True, exist_ok=True)
        Path(source).write_text(f'#include "{header}"\n')
    return run(LAYERS, status=None)


def test_a_layer_may_use_all_that_lies_below_it():
    assert check({"aggregator/formats/a.c": "base/b.h"}).returncode == 0


@pytest.mark.parametrize("includes, fault", [
    ({"aggregator/count/a.c": "aggregator/resolve/b.h"}, "aggregator/count/ may not use"),
    ({"elf/one/a.c": "elf/two/b.h", "elf/two/b.h": "elf/c.h", "elf/c.h": "elf/one/a.h"},
     "folders include each other"),
    ({"aggregator/a.c": "base/b.h"}, "is in no layer")])
def test_faults_are_named(includes, fault):
    done = check(includes)
    assert done.returncode == 1 and fault in done.stderr

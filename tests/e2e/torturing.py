"""Records a program that checks itself, with as many stops as can be made."""
from harness import record

RELENTLESS = ("--source=lookahead", "--overhead=100", "--depth=64")
PERF_EVENT_OPEN = 298


def torture(program, case, prefix, milliseconds=800, **options):
    output = record(*RELENTLESS, program, case, milliseconds, prefix=prefix, **options)
    assert output.stdout == "ok\n"
    windows = output.summary["windows"]
    assert "sandbox_failed" not in windows["skipped"]
    assert windows["calls_cut_short"] == 0
    return windows

"""What a profile of Duktape is worth after its source has been edited."""
import dataclasses
import re
import statistics
import sys

from .optimize import optimize
from .propeller import bolt
from .report import show
from .sources import DUKTAPE, prepare
from .workloads import run

RECORDINGS = 3
# A change such as a release might bring: new limits and checks in the interpreter, in property
# access and in calls, a counter, and a renamed function. Each statement goes after its pattern.
INSERTIONS = {
    r"case DUK_OP_JUMP: \{\n":
        'if (++duk_jumps == 0) { DUK_ERROR_RANGE(thr, "too many jumps"); }',
    r"DUK_INTERNAL duk_bool_t duk_hobject_getprop\(.*\{\n":
        'if (thr->callstack_top > 50000) { DUK_ERROR_RANGE(thr, "too deep to read"); }',
    r"\nduk_hobject_putprop\(.*\{\n":
        'if (thr->valstack_top - thr->valstack > 900000) { DUK_ERROR_RANGE(thr, "no room"); }',
    r"DUK_LOCAL duk_int_t duk__handle_call_raw\(.*\{\n":
        'duk_calls++; if (idx_func < 0) { DUK_ERROR_TYPE(thr, "no function"); }',
    r"DUK_INTERNAL duk_hstring \*duk_heap_strtable_intern\(.*\{\n":
        "if (blen > 0x7ffffff0) { return NULL; }",
}
RENAMED = "duk__advance_helper"


def edited_source() -> str:
    text = (DUKTAPE / "duktape.c").read_text().replace(RENAMED, f"{RENAMED}_token")
    for pattern, statement in INSERTIONS.items():
        text, count = re.subn(pattern, rf"\g<0>{statement}\n", text)
        if count != 1:
            sys.exit(f"bench: this Duktape has {count} places for the edit at {pattern}")
    return f"unsigned long duk_jumps, duk_calls;\n{text}"


def measure(rounds: int) -> None:
    program = prepare("duktape")
    old = program.build("gcc", "old", [])
    source = program.path("edited.c")
    source.write_text(edited_source())
    edited = dataclasses.replace(program, sources=[source if word == DUKTAPE / "duktape.c" else word
                                                   for word in program.sources])
    new = edited.build("gcc", "new", [])
    fresh, matched, unmatched = [], [], []
    for index in range(RECORDINGS):
        fresh.append(bolt(new, program.record(new, f"recording{index}").with_suffix(".fdata")))
        stem = program.record(old, f"recording{index}", "--format=fdata,yaml")
        unmatched.append(bolt(new, stem.with_suffix(".fdata")))
        matched.append(bolt(new, stem.with_suffix(".yaml"), "-infer-stale-profile"))
    report = optimize("--profile", stem.parent, "--binary", new, "-o", program.path("optimized"))
    show(program.name, "weight that is exact, inferred, lost, %",
         ", ".join(f"{100 * share:.1f}" for share in report["binaries"][0]["stale"].values()),
         "at most 66 exact", report["binaries"][0]["stale"]["exact"] <= 2 / 3)
    run(program.path("optimized"), *program.test)
    gains = program.gains(new, [*fresh, *matched, *unmatched], rounds)
    reference = statistics.median(gains[:RECORDINGS])
    program.show_share("YAML, and a fresh profile", gains[RECORDINGS:-RECORDINGS], reference, 80)
    program.show_share("the same with no matching", gains[-RECORDINGS:], reference)

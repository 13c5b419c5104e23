"""What a profile of SQLite is worth after its source has been edited."""
import dataclasses
import re
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor

from .optimize import optimize
from .propeller import bolt
from .report import show
from .sources import SQLITE, Program, prepare

RECORDINGS = 3
# A change such as a release might bring: new limits and checks in the virtual machine, the B-tree,
# the allocator and the tokenizer, a counter, and a renamed function. Each statement goes after its
# pattern.
INSERTIONS = {
    r"\ncase OP_Column: \{\n":
        "if( pOp->p2>32767 ){ rc = SQLITE_CORRUPT_BKPT; goto abort_due_to_error; }",
    r"\ncase OP_MakeRecord: \{\n":
        "sqlite3RecordsMade++; if( pOp->p2>db->aLimit[SQLITE_LIMIT_COLUMN]+9 ) goto too_big;",
    r"int sqlite3BtreeTableMoveto\([^;{]*\n\)\{\n":
        "if( pCur->iPage>=BTCURSOR_MAX_DEPTH ) return SQLITE_CORRUPT_BKPT;",
    r"int sqlite3BtreeInsert\([^;{]*\n\)\{\n":
        "if( pX->nData>0x7ffffff0 ) return SQLITE_TOOBIG;",
    r"void \*sqlite3Malloc\(u64 n\)\{\n":
        'if( n==0x7ffffeff ) sqlite3_log(SQLITE_WARNING, "huge");',
    r"int sqlite3GetToken\(.*\)\{\n":
        "if( z[0]==0xfe && z[1]==0xff ){ *tokenType = TK_ILLEGAL; return 2; }",
}
RENAMED = "vdbeSorterCompareText"


def edited_source() -> str:
    text = (SQLITE / "sqlite3.c").read_text().replace(RENAMED, f"{RENAMED}Keys")
    for pattern, statement in INSERTIONS.items():
        text, count = re.subn(pattern, rf"\g<0>{statement}\n", text)
        if count != 1:
            sys.exit(f"bench: this SQLite has {count} places for the edit at {pattern}")
    return f"unsigned long sqlite3RecordsMade;\n{text}"


def measure(rounds: int) -> None:
    program = prepare("sqlite")
    source = program.path("edited.c")
    source.parent.mkdir(parents=True)
    source.write_text(edited_source())
    edited = dataclasses.replace(program, sources=[source if word == SQLITE / "sqlite3.c" else word
                                                   for word in program.sources])
    with ThreadPoolExecutor(2) as pool:
        old, new = pool.map(Program.build, (program, edited), ["gcc"] * 2, ("old", "new"), [()] * 2)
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
    gains = program.gains(new, [*fresh, *matched, *unmatched], rounds)
    reference = statistics.median(gains[:RECORDINGS])
    program.show_share("YAML, and a fresh profile", gains[RECORDINGS:-RECORDINGS], reference, 80)
    program.show_share("the same with no matching", gains[-RECORDINGS:], reference)

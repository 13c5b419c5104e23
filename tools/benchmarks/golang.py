"""What Go's compiler makes of our profile, beside one from runtime/pprof, on its own formatter."""
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .report import show
from .workloads import RECORD, ROOT, SCRATCH, Word, from_conda_forge, race, run

FOLDER = SCRATCH / "go"
SOURCE = ROOT / "tools/benchmarks/go/main.go"


def build(go: Path, label: str, profile: Word) -> set[tuple[str, str]]:
    """Returns what the compiler inlined or devirtualised for the profile's sake."""
    said = run(go, "build", f"-pgo={profile}", "-gcflags=all=-d=pgodebug=1", "-o", FOLDER / label,
               SOURCE).stderr
    inlined = re.findall(r"^hot-budget check allows inlining for call (\S+) .* at (\S+)", said,
                         re.M)
    return {*inlined, *re.findall(r"^(\S+): PGO devirtualizing .* to (\S+)", said, re.M)}


def compare(rounds: int) -> None:
    go = from_conda_forge("go", "go-nocgo", "bin/go")
    os.environ.update(GOCACHE=str(ROOT / "build/go-cache"), CGO_ENABLED="0", GOTOOLCHAIN="local")
    library = Path(run(go, "env", "GOROOT").stdout.strip()) / "src"
    FOLDER.mkdir(exist_ok=True)
    base = FOLDER / "app"
    run(go, "build", "-o", base, SOURCE)
    train: list[Word] = [base, library / "net/http"]
    profiles = {label: FOLDER / f"{label}.pprof" for label in ("own", "own again")}
    # At its 100 samples a second, Go's profiler needs far longer to find the same calls.
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda profile: run(*train, "300", profile), profiles.values()))
    run(RECORD, "-q", "--format=pprof", "-o", FOLDER / "recording", *train, "30")
    profiles["ours"] = FOLDER / "recording/app.pprof"
    decisions = {label: build(go, label, profile) for label, profile in profiles.items()}
    for label, made in decisions.items():
        shared = len(made & decisions["own"])
        show("go", f"{label}: decisions, and those as in own", f"{len(made)}, {shared}")
    both = decisions["own"] & decisions["own again"]
    show("go", "ours has, of those in both own, %",
         f"{100 * len(both & decisions['ours']) / len(both):.0f}")
    gains = race([[FOLDER / label, library / "go/types", "15"] for label in ("app", *profiles)],
                 rounds)
    for label, (_, text) in zip(profiles, gains):
        show("go", f"{label}: speed-up", text)

"""What a recording costs a process that is not its target."""
import contextlib
import json
import resource
import statistics
import subprocess
from collections.abc import Iterator, Sequence

from .report import interval, show, spread
from .workloads import RECORD, SCRATCH, Word, run

HEATS_PER_ROUND = 20
TARGET = 1.02
# Little but system calls.
BYSTANDER = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=25000"]


def cpu_seconds() -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run(*BYSTANDER)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


@contextlib.contextmanager
def idle_target(recorder: Sequence[Word]) -> Iterator[None]:
    with subprocess.Popen([*recorder, "cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL, bufsize=0) as target:
        assert target.stdin and target.stdout
        # The echo shows that the recording has begun.
        target.stdin.write(b"\n")
        if not target.stdout.read(1):
            raise SystemExit(f"bench: {recorder} did not start; see p2b-record --check")
        yield


def slowdown(recorder: Sequence[Word]) -> float:
    """Against the runs just before and after, which cancels a drift of the machine's speed."""
    before = cpu_seconds()
    with idle_target(recorder):
        during = cpu_seconds()
    return 2 * during / (before + cpu_seconds())


def measure(rounds: int) -> None:
    record: list[Word] = [RECORD, "-q", "--source=ip", "-o", SCRATCH / "bystanders"]
    bpf = json.loads(run(RECORD, "--check", "--json").stdout)["bpf"]
    default = f"default tracker ({'bpf' if bpf['hooks_functions'] else 'perf'})"
    recorders: dict[str, list[Word]] = {"no recorder": [], default: record}
    if bpf["works"] and not bpf["hooks_functions"]:
        recorders["--tracker bpf, on all calls"] = [*record, "--tracker=bpf"]
    heats = [{name: slowdown(words) for name, words in recorders.items()}
             for _ in range(rounds * HEATS_PER_ROUND)]
    for name in recorders:
        ratios = [heat[name] for heat in heats]
        low, high = interval(ratios, statistics.median)
        show("bystander", f"CPU time, {name}",
             f"{spread(ratios, '.3f')}; 95% {low:.3f} to {high:.3f} ",
             f"{TARGET}" if name == default else "", statistics.median(ratios) <= TARGET)

"""How large the page of p2b-report is, and how soon Chromium shows it."""
import statistics
import tempfile
import time
from pathlib import Path

from .browser import Browser
from .report import show, spread
from .workloads import RECORD, ROOT, Word, Workload, need, run

REPORT = ROOT / "build/p2b-report"
# Chromium goes on starting for a while after it answers, which is no cost of the page.
STARTUP_SECONDS = 2


def seconds_to_open(page: Path) -> tuple[float, float]:
    """Until the first view, and until all is read; in a new browser, so nothing is cached."""
    with tempfile.TemporaryDirectory() as folder:
        browser = Browser(Path(folder))
        try:
            time.sleep(STARTUP_SECONDS)
            whole = browser.open(page)
            mark = browser.evaluate('performance.getEntriesByName("drawn")[0].startTime')
            return mark / 1000, whole
        finally:
            browser.close()


def measure_page(workload: Workload, label: str, rounds: int, *arguments: Word) -> None:
    page = workload.path(f"{label}.html")
    start = time.monotonic()
    run(REPORT, "--html", page, *arguments)
    show(workload.name, f"{label}: size, and time to write",
         f"{page.stat().st_size / 1e6:.1f} MB, {time.monotonic() - start:.1f} s")
    first, whole = zip(*(seconds_to_open(page) for _ in range(rounds)))
    for stage, seconds in (("the first view", first), ("the whole file", whole)):
        show(workload.name, f"{label}: seconds to {stage}", spread(seconds, ".2f"), "under 2",
             statistics.median(seconds) < 2)


def measure(workload: Workload, rounds: int) -> None:
    need("chromium")
    before, after = workload.path("before"), workload.path("after")
    optimised = workload.optimise("page", workload.record("before"), extra=["--enable-bat"])
    run(RECORD, "-q", "-o", after, "--", *workload.command(binary=optimised))
    measure_page(workload, "single", rounds, before)
    measure_page(workload, "diff", rounds, "--diff", before, after)

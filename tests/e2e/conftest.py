import functools
import os
import signal
import types

import pytest

import harness
from attaching import WAYS
from torturing import PERF_EVENT_OPEN

# A shell starts background jobs with it ignored, and our programs would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(config, items):
    """A hang fails its own test, with a traceback."""
    if config.pluginmanager.hasplugin("timeout"):
        for item in items:
            if not item.get_closest_marker("slow") and item.path.parent.name == "e2e":
                item.add_marker(pytest.mark.timeout(300))


@pytest.fixture(autouse=True)
def in_scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=harness.SOURCES)
def source(request):
    return request.param


@pytest.fixture
def record(source):
    """harness.record, once for each source that works without a PMU."""
    # At the default overhead, one slow window uses up the budget of a short run.
    return functools.partial(harness.record,
                             *WAYS["lookahead"] if source == "lookahead" else ["--source=ip"])


@pytest.fixture(scope="session")
def hot(tmp_path_factory):
    return harness.build_hot(tmp_path_factory.mktemp("hot") / "hot", "hot_function",
                             "-Wl,--emit-relocs")


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    return harness.build(tmp_path_factory.mktemp("service") / "service", "service.c")


@pytest.fixture(scope="session")
def root():
    if os.geteuid() != 0 or harness.run("unshare", "--mount", "true", status=None).returncode:
        harness.give_up("this needs root's rights")


@pytest.fixture(scope="session")
def bpf():
    verdict = next(line for line in harness.run(harness.RECORD, "--check").stdout.splitlines()
                   if line.startswith("BPF"))
    if "tracker loads" not in verdict:
        harness.give_up(verdict)


def options_for(request):
    if request.param == "bpf":
        request.getfixturevalue("bpf")
    return WAYS[request.param]


@pytest.fixture(params=WAYS)
def way(request):
    """The options for each source, and each tracker that it can have."""
    return options_for(request)


@pytest.fixture(params=["bpf", "perf"])
def tracker(request):
    return options_for(request)


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    """One run with branch stacks: its program, its perf.data, the directory of profiles that that
    gives, and the weighted ones of the `live` run."""
    folder = tmp_path_factory.mktemp("recorded")
    # At a fixed address, as perf2bolt before 22 misplaces an optimised PIE.
    app = harness.build(folder / "app", "busy.c", "-g", "-no-pie", "-Wl,--emit-relocs")
    harness.record("--source=lookahead", "--overhead=100", "--depth=200", "--perf-data",
                   folder / "perf.data", app, directory=folder / "live")
    harness.run(harness.BUILD / "p2b-convert", "-p", folder / "perf.data", "-o", folder / "out")
    return types.SimpleNamespace(app=app, data=folder / "perf.data", directory=folder / "out",
                                 live=folder / "live")


@pytest.fixture(params=["timer", "interrupt"])
def stopping(request):
    """The start of a command under which the recorder stops threads in this way."""
    return harness.denying(PERF_EVENT_OPEN) if request.param == "interrupt" else ()

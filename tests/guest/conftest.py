"""These tests record whole machines and change kernel settings, so they run only in a guest."""
import contextlib
import os
import sys
import tempfile
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))

from attaching import WAYS  # noqa: E402
from harness import BUILD  # noqa: E402


def pytest_collection_finish():
    if "p2b.guest" not in Path("/proc/cmdline").read_text().split():
        pytest.exit("these tests run only in a guest; use tests/guest/run", 2)


@pytest.fixture(autouse=True)
def in_scratch_directory(monkeypatch):
    directory = tempfile.mkdtemp()
    os.chmod(directory, 0o777)
    monkeypatch.chdir(directory)


@pytest.fixture
def programs():
    return BUILD / "guest-programs"


@pytest.fixture(params=WAYS)
def way(request):
    # The emulated CPU gets next to nothing done within the usual limit.
    return WAYS[request.param] + (("--max-stop=200ms",) if request.param == "lookahead" else ())


@pytest.fixture
def setting():
    """Writes a file of /proc/sys or /sys, until the end of the test."""
    with contextlib.ExitStack() as undo:
        def write(path, value):
            undo.callback(Path(path).write_text, Path(path).read_text())
            Path(path).write_text(str(value))
        yield write


@pytest.fixture
def as_nobody():
    return ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]

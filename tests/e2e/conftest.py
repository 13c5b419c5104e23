import functools

import pytest

import harness


@pytest.fixture(autouse=True)
def in_scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=harness.SOURCES)
def source(request):
    return request.param


@pytest.fixture
def record(source):
    """harness.record, once for each source that works without a PMU."""
    return functools.partial(harness.record, f"--source={source}")


@pytest.fixture(scope="session")
def hot(tmp_path_factory):
    return harness.build_hot(tmp_path_factory.mktemp("hot") / "hot", "hot_function",
                             "-Wl,--emit-relocs")

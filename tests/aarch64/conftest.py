import pytest

from arm_guest import Guest, build_sqlite


@pytest.fixture(autouse=True)
def in_scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def guest(tmp_path_factory):
    with Guest(tmp_path_factory.mktemp("guest")) as running:
        yield running


@pytest.fixture(scope="session")
def sqlite(tmp_path_factory):
    return build_sqlite(tmp_path_factory.mktemp("sqlite"))

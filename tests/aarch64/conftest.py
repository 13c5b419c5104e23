import pytest

from arm_guest import SYSROOT, Guest, build

from harness import ROOT


@pytest.fixture(autouse=True)
def in_scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def guest(tmp_path_factory):
    with Guest(tmp_path_factory.mktemp("guest")) as running:
        yield running


@pytest.fixture(scope="session")
def sqlite(tmp_path_factory):
    """Debian's SQLite. The guest finds the SQL in /bin."""
    return build(tmp_path_factory.mktemp("sqlite") / "sqlite", str(ROOT / "tools/example/runner.c"),
                 f"-idirafter{SYSROOT}/usr/include", "-Wl,--emit-relocs",
                 f"{SYSROOT}/usr/lib/aarch64-linux-gnu/libsqlite3.a", "-lm")

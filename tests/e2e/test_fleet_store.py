"""From three recorders, through rclone and a real S3 server, to a faster binary."""
import contextlib
import os
import subprocess
import time

import pytest

from converting import summary_of
from fleet_servers import Store
from harness import BUILD, RECORD, ROOT, build, wait_until, with_packages
from optimizing import RELOCATIONS, optimize
from test_spool import metrics, pieces

pytestmark = pytest.mark.slow

HOSTS = ["east", "west", "north"]
SCRIPT = ROOT / "tools/example/library.sql"


@pytest.fixture
def stack():
    with contextlib.ExitStack() as running:
        yield running


def test_from_three_hosts_to_a_faster_binary(stack, monkeypatch):
    monkeypatch.setenv("PATH", f"{BUILD}:{os.environ['PATH']}")
    with_packages("need libsqlite3-dev")
    app = build("app", str(ROOT / "tools/example/runner.c"), RELOCATIONS, "-l:libsqlite3.a", "-lm")
    store, recorders = Store(stack, "store"), []
    for host in HOSTS:
        server = stack.enter_context(
            subprocess.Popen(["nice", "-n19", app, "999999"], stdin=SCRIPT.open()))
        stack.callback(server.kill)
        recorders.append(stack.enter_context(subprocess.Popen(
            [RECORD, "-q", "--spool", host, "--label", f"host={host}", "--duty=1s/2s",
             "--overhead=30", "-p", str(server.pid)])))
        stack.callback(recorders[-1].terminate)

    def send_all(*settings, **options):
        wait_until(lambda: all(map(pieces, HOSTS)), 60)
        return [store.run(*settings, "p2b-ship", "send", host, store.remote, **options).returncode
                for host in HOSTS]

    send_all()
    store.run("p2b-ship", "compact", store.remote, "0s")
    send_all()
    store.stop()
    assert all(send_all("RCLONE_MAX_DURATION=3s", status=None)) and all(map(pieces, HOSTS))
    assert store.run("RCLONE_LOW_LEVEL_RETRIES=1", "p2b-ship", "compact", store.remote, "0s",
                     status=None).returncode
    store.start()
    # As if the answers to these had been lost: they are in the store, and in the spool still.
    store.rclone("copy", "--include=*.piece", HOSTS[0], store.remote)
    store.run("p2b-ship", "compact", store.remote, "0s")
    assert len(store.names()) <= 2  # one for each day
    send_all()
    time.sleep(2)
    for recorder in recorders:
        recorder.terminate()
        recorder.wait()
    for host in HOSTS:
        store.run("p2b-ship", "send", host, store.remote)
    store.rclone("sync", "--include=*.piece*", store.remote, "pieces")
    stack.close()

    def total(name):
        return sum(metrics(f"{host}/p2b.prom")[name] for host in HOSTS)
    assert not any(map(pieces, HOSTS)) and total("pieces_dropped_total") == 0
    summary = summary_of("-p", "pieces")
    assert summary["branches"]["used"] == total("branches_total")
    assert summary["runs"] == total("pieces_written_total")
    report = optimize("--profile=pieces", "--race", "--measure-time=40", "--require-gain=0",
                      app, 100, input=SCRIPT.read_text())
    print(report["said"])
    assert "from 3 hosts" in report["said"] and "came twice" in report["said"]
    assert report["gain"]["low"] > 0

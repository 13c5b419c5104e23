"""A real multi-process server under load does not notice that it is recorded."""
import re
import socket
import subprocess
from pathlib import Path

import pytest

from attaching import WAYS, children_of
from harness import ROOT, record, wait_until

CONFIGURATION = """
daemon off; user {user}; worker_processes 2; pid nginx.pid; error_log error.log; events {{}}
http {{
    access_log off; gzip on; gzip_types *; {temporary}
    server {{ listen 127.0.0.1:{port}; root .; }}
}}
"""


@pytest.fixture
def nginx():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    temporary = "".join(f"{kind}_temp_path .; " for kind in
                        ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    Path("nginx.conf").write_text(
        CONFIGURATION.format(user=Path().owner(), port=port, temporary=temporary))
    Path("page.txt").write_text(" ".join(map(str, range(100))))
    with subprocess.Popen([ROOT / "build/nginx/usr/sbin/nginx", "-p", Path().absolute(),
                           "-c", "nginx.conf", "-e", "error.log"]) as server:
        try:
            wait_until(lambda: len(children_of(server.pid)) == 2)
            yield server.pid, f"http://127.0.0.1:{port}/page.txt"
        finally:
            server.terminate()


def test_nginx(nginx, source):
    master, address = nginx
    # On a crowded machine the default overhead pays for too few windows to reach every library.
    way = WAYS["lookahead"] if source == "lookahead" else [f"--source={source}"]
    with subprocess.Popen(["wrk", "-t1", "-c16", "-d11s", "--timeout=10s", "-H",
                           "Accept-Encoding: gzip", address], stdout=subprocess.PIPE,
                          text=True) as load:
        output = record(*way, "-p", master, "--children", "-d", 10)
        report = load.communicate()[0]
    print(report, output.stderr)
    assert int(re.search(r"(\d+) requests in", report)[1]) > 1000
    assert "Socket errors" not in report and "Non-2xx" not in report
    assert "[alert]" not in Path("error.log").read_text()
    for pattern in ("nginx.fdata", "libc.so*.fdata", "libz.so*.fdata"):
        assert output.files(pattern)
    assert output.summary["samples"]["used"] > 0.95 * output.summary["samples"]["seen"]

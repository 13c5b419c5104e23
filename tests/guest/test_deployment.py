"""The package, installed by dpkg on a throw-away root, under systemd and Podman."""
import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from attaching import PATIENCE, children_of
from harness import BUILD, ROOT, Output, run, wait_until

pytestmark = pytest.mark.slow

PROGRAMS = BUILD / "guest-programs"
ENDLESS = f"{PROGRAMS}/hot 900000"

# The machine's own units are out of systemd's sight, so that only those of the tests start.
BOOT = r"""
mkdir work root
cp -a "$0" upper
mount -t overlay o -olowerdir=/,upperdir=upper,workdir=work root
cd root && pivot_root . mnt && cd /
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t cgroup2 cgroup /sys/fs/cgroup
mount -t devtmpfs dev /dev
for folder in /run /tmp /etc/systemd/system; do mount -t tmpfs tmp $folder; done
mkdir -p /dev/shm
for name in sysinit basic shutdown; do
    printf '[Unit]\nDefaultDependencies=no\n' >/etc/systemd/system/$name.target
done
exec env container=test SYSTEMD_UNIT_PATH=/etc/systemd/system /lib/systemd/systemd \
    --unit=basic.target --log-target=null --default-standard-output=null
"""

# systemd forgets how a unit ended as soon as it has.
LOGGING = """
[Service]
StandardError=append:/run/%N.log
ExecStopPost=sh -c 'echo "ended: $SERVICE_RESULT $EXIT_STATUS" >&2'
"""


class Machine:
    def __init__(self, init):
        self.root = Path(f"/proc/{init}/root")
        self.enter = ("nsenter", "--target", init, "--all", "--root", "--wd")

    def run(self, *command, **options):
        return run(*self.enter, *command, **options)

    def add_unit(self, name, text):
        (self.root / f"etc/systemd/system/{name}.service").write_text(text + LOGGING)
        (self.root / f"run/{name}.log").touch()
        self.run("systemctl", "daemon-reload")

    def log(self, unit):
        return (self.root / f"run/{unit}.log").read_text()

    def await_log(self, unit, part, times=1):
        wait_until(lambda: self.log(unit).count(part) >= times, PATIENCE)

    def signal(self, unit, name):
        self.run("systemctl", "kill", "--kill-whom=main", "--signal", name, unit)

    def output(self, directory):
        return Output(self.root / directory)

    def await_samples(self, unit, directory, beyond):
        """Has the unit's recorder write snapshots, until one holds more samples than that."""
        def has_more():
            written = self.log(unit).count("wrote a snapshot")
            self.signal(unit, "USR1")
            self.await_log(unit, "wrote a snapshot", written + 1)
            return self.output(directory).binaries.get("hot", {}).get("samples", 0) > beyond
        wait_until(has_more, PATIENCE)


@pytest.fixture(scope="module")
def machine():
    run("insmod", ROOT / "build/guest/overlay.ko")
    members = Path(tempfile.mkdtemp(dir="/sys/fs/cgroup"), "cgroup.procs")
    with subprocess.Popen(["unshare", "--pid", "--kill-child", "--mount", "--cgroup", "sh", "-ec",
                           BOOT, PROGRAMS / "added"], cwd=tempfile.mkdtemp(),
                          preexec_fn=lambda: members.write_text("0")) as outer:
        try:
            wait_until(lambda: children_of(outer.pid))
            machine = Machine(*children_of(outer.pid))
            wait_until(lambda: os.path.exists(machine.root / "run/systemd/private"), PATIENCE)
            machine.run("dpkg", "--no-triggers", "-i", *PROGRAMS.glob("package/p2b_*.deb"))
            yield machine
        finally:
            outer.kill()
    wait_until(lambda: run("rmmod", "overlay", status=None).returncode == 0)


def test_dpkg_installs_the_package(machine):
    assert machine.run("dpkg-query", "-Wf", "${db:Status-Status}", "p2b").stdout == "installed"
    assert machine.run("dpkg", "--verify", "p2b").stdout == ""


def test_the_unit_of_the_manual_follows_its_service(machine):
    machine.add_unit("app", f"[Service]\nExecStart={ENDLESS}\nRestart=on-failure\n")
    machine.add_unit("p2b-app",
                     re.search(r"```ini\n(.*?)```", (ROOT / "docs/builds.md").read_text(), re.S)[1])
    machine.run("systemctl", "enable", "p2b-app")
    machine.run("systemctl", "start", "app")
    samples = 0
    for life, end in enumerate([("restart",), ("kill", "--signal=KILL"), ("stop",)], 1):
        machine.await_log("p2b-app", "p2b-record: recording", life)
        machine.await_samples("p2b-app", "var/lib/p2b", samples + 3)
        machine.run("systemctl", *end, "app")
        machine.await_log("p2b-app", "ended:", life)
        output = machine.output("var/lib/p2b")
        output.assert_hot("hot", "hot_function")
        assert output.binaries["hot"]["samples"] > samples + 3
        samples = output.binaries["hot"]["samples"]
    assert re.findall("ended: (.*)", machine.log("p2b-app")) == ["success 0"] * 3


def test_a_confined_service_that_the_recorder_starts(machine):
    machine.add_unit("wrapped", f"""[Service]
DynamicUser=yes
StateDirectory=wrapped
SystemCallFilter=@system-service @debug seccomp
ExecStart=p2b-record --overhead 20 -o /var/lib/wrapped -- {ENDLESS}
""")
    machine.run("systemctl", "start", "wrapped")
    machine.await_log("wrapped", "source lookahead")
    machine.await_samples("wrapped", "var/lib/wrapped", 3)
    machine.run("systemctl", "stop", "wrapped")
    assert machine.log("wrapped").endswith("ended: success TERM\n")
    assert "next:" in machine.log("wrapped")
    machine.output("var/lib/wrapped").assert_hot("hot", "hot_function")


def test_the_units_of_a_fleet(machine):
    for unit in (machine.root / "usr/share/p2b/systemd").glob("*.service"):
        machine.add_unit(unit.stem, unit.read_text().replace("10s/10m", "3s/3s")
                         .replace("DynamicUser=yes", "DynamicUser=yes\nReadWritePaths=/run/store"))
    machine.add_unit("app", f"[Service]\nExecStart={ENDLESS}\nUser=nobody\n")
    (machine.root / "etc/default/p2b").write_text(
        "SELECT=--cgroup /system.slice/app.service --overhead 50 --max-stop 200ms\n"
        "REMOTE=/run/store\nAGE=0s\n")
    machine.run("sh", "-ec", "groupadd --system p2b; mkdir -m 777 /run/store\n"
                "systemd-analyze verify /usr/share/p2b/systemd/*.timer\n"
                "systemctl start app p2b-spool")
    wait_until(lambda: len(list(machine.root.glob("var/lib/p2b-spool/*.piece"))) > 1, PATIENCE)
    machine.run("sh", "-ec", "systemctl stop app p2b-spool; systemctl start p2b-send\n"
                "systemctl start p2b-compact")
    assert "source lookahead" in machine.log("p2b-spool")
    assert not list(machine.root.glob("var/lib/p2b-spool/*.piece"))
    assert {path.suffix for path in machine.root.glob("run/store/*")} == {".pieces"}
    assert " hot_function " in machine.run("p2b-convert", "-p", "/run/store", "-o", "-",
                                           "--label=workload=app.service", PROGRAMS / "hot").stdout


@pytest.fixture
def record_in_podman(machine, setting):
    setting("/proc/sys/kernel/perf_event_paranoid", 2)
    machine.run("sh", "-ec", "rm -rf /run/box; mkdir /run/box; cd /run/box; "
                "ln -s usr/bin usr/lib usr/lib64 .")

    def record(options, *arguments, status=0):
        return machine.run(
            "podman", "--storage-driver=vfs", "--cgroup-manager=cgroupfs", "--events-backend=none",
            "run", "--rm", "--network=none", "--cgroups=disabled", "--log-driver=none",
            "-v", "/usr:/usr:ro", "-v", f"{PROGRAMS}:/programs:ro", *options, "--rootfs",
            "/run/box", "p2b-record", "-o", "/out", *arguments, "/programs/hot", 2000,
            status=status).stderr
    return record


def test_podman_needs_no_options_for_look_ahead(machine, record_in_podman):
    assert "source lookahead" in record_in_podman([], "--overhead=50")
    machine.output("run/box/out").assert_hot("hot", "hot_function")


def test_the_advice_unlocks_perf_events_in_podman(machine, record_in_podman):
    refusal = record_in_podman(["--cap-add=PERFMON"], "--source=ip", status=125)
    record_in_podman(["--cap-add", re.search(r"(\w+) in Podman", refusal)[1]], "--source=ip")
    machine.output("run/box/out").assert_hot("hot", "hot_function")

"""A spooling recorder's choice of cgroups and pods, laid out as a kubelet lays them out."""
import contextlib
import json
import signal
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import pytest

from attaching import PATIENCE, children_of
from benchmarks.pieces import read_parts
from converting import summary_of
from harness import RECORD, run, wait_until


class Node:
    def __init__(self, stack, programs):
        self.stack, self.programs = stack, programs
        self.root, self.pods = Path(tempfile.mkdtemp(dir="/sys/fs/cgroup")), {}

    def start(self, cgroup):
        (self.root / cgroup).mkdir(parents=True)
        process = self.stack.enter_context(subprocess.Popen(
            ["sh", "-c", 'echo 0 >"$0/cgroup.procs"; exec "$1" 900000', self.root / cgroup,
             self.programs / "hot"]))
        self.stack.callback(process.kill)
        return process

    def start_pod(self, name, **labels):
        uid, container = str(uuid.uuid4()), f"c0ffee{len(self.pods)}"
        self.pods[name] = {
            "metadata": {"uid": uid, "name": f"{name}-5d4-x", "namespace": f"of-{name}",
                         "labels": {"pod-template-hash": "5d4", **labels},
                         "ownerReferences": [{"kind": "ReplicaSet", "name": f"{name}-5d4"}]},
            "spec": {"containers": [{"name": "main", "image": f"{name}:1"}]},
            "status": {"containerStatuses": [{"name": "main",
                                              "containerID": f"containerd://{container}"}]}}
        self.publish()
        return self.start(f"kubepods-pod{uid.replace('-', '_')}.slice/cri-{container}.scope")

    def publish(self):
        Path("pods.new").write_text(json.dumps({"items": list(self.pods.values())}))
        Path("pods.new").rename("pods.json")

    def record(self, *options):
        recorder = self.stack.enter_context(subprocess.Popen(
            [RECORD, "-q", "--spool=spool", "--snapshot-every=1", "--label=host=node", *options]))
        self.stack.callback(recorder.terminate)
        return recorder


@pytest.fixture
def node(programs):
    with contextlib.ExitStack() as stack:
        yield Node(stack, programs)


def labels_in(pieces):
    return {part.labels.get("workload"): part.labels
            for piece in pieces for part in read_parts(piece) if part.names == ["hot"]}


def pieces():
    return sorted(Path("spool").glob("*.piece"))


@pytest.mark.slow
@pytest.mark.parametrize("source", [("--source=ip",),
                                    ("--source=lookahead", "--overhead=50", "--max-stop=200ms")],
                         ids=["ip", "lookahead"])
def test_selection_follows_pods_by_their_labels(node, source):
    node.start_pod("cart", record="yes"), node.start_pod("vault")
    node.record(*source, "--pods=pods.json", "--pod-label=record=yes")
    wait_until(lambda: "cart" in labels_in(pieces()), PATIENCE)
    node.start_pod("search", record="yes")
    wait_until(lambda: any(len(labels_in([piece])) == 2 for piece in pieces()), PATIENCE)
    del node.pods["cart"]["metadata"]["labels"]["record"]
    node.publish()
    wait_until(lambda: all(labels_in([piece]).keys() == {"search"} for piece in pieces()[-6:]),
               PATIENCE)
    assert labels_in(pieces()) == {name: {"host": "node", "workload": name, "image": f"{name}:1",
                                          "namespace": f"of-{name}"} for name in ("cart", "search")}


def test_selection_by_pattern(node):
    for name in ("web-1.service", "web-2.service", "db.service"):
        node.start(f"system.slice/{name}")
    node.record("--source=ip", f"--cgroup=/{node.root.name}/*/web-*")
    wait_until(lambda: len(labels_in(pieces())) >= 2, PATIENCE)
    assert labels_in(pieces()).keys() == {"web-1.service", "web-2.service"}
    assert "p2b_selected_cgroups 2\n" in Path("spool/p2b.prom").read_text()


@pytest.mark.slow
def test_a_cgroup_weighs_by_its_user_time(node, programs):
    """The emulated CPU is so slow that look-ahead's own estimate is far out."""
    def user_seconds():
        return int((node.root / "app/cpu.stat").read_text().split()[3]) / 1e6
    node.start("app")
    before = user_seconds()
    (node.root / "recorder").mkdir()
    # As in a container, /proc then names the other cgroup from the recorder's own.
    run("sh", "-c", 'echo 0 >"$0"; exec unshare --cgroup "$@"', node.root / "recorder/cgroup.procs",
        RECORD, "--spool=spool", "--source=lookahead", "--overhead=20", "--max-stop=200ms", "-d", 8,
        "--snapshot-every=4", f"--cgroup=/{node.root.name}/app")
    seconds = user_seconds() - before
    executions = sum(row["executions"] for row in summary_of("-p", "spool")["binaries"])
    assert 0.75 * seconds < executions * 2.5e-9 <= seconds


@pytest.mark.slow
def test_a_service_that_restarts_is_followed(node):
    first = node.start("one.service")
    node.start("other.service")
    node.record("--source=ip", f"--cgroup=/{node.root.name}/*.service")
    wait_until(lambda: len(labels_in(pieces())) == 2, PATIENCE)
    first.kill(), first.wait(), (node.root / "one.service").rmdir()
    node.start("one.service")
    before = len(pieces()) + 2
    wait_until(lambda: "one.service" in labels_in(pieces()[before:]), PATIENCE)


@pytest.mark.slow
def test_a_pod_that_has_ended_keeps_its_labels_and_none_can_claim_another(node):
    ended = node.start_pod("job", record="yes")
    node.start_pod("cart", record="yes"), node.start_pod("vault")
    node.pods["cart"]["metadata"]["annotations"] = {
        "kubernetes.io/config.mirror": node.pods["vault"]["metadata"]["uid"]}
    node.publish()
    recorder = node.record("--source=ip", "--pods=pods.json", "--pod-label=record=yes",
                           "--snapshot-every=1h")
    wait_until(lambda: recorder.send_signal(signal.SIGUSR1) or len(labels_in(pieces())) == 2
               if Path("spool/p2b.prom").exists() and children_of(recorder.pid) else False,
               PATIENCE, pause=1)
    time.sleep(2)
    ended.kill()
    del node.pods["job"]
    node.publish()
    recorder.terminate(), recorder.wait()
    assert labels_in(pieces()[-1:]).keys() == labels_in(pieces()).keys() == {"job", "cart"}

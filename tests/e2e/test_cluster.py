"""The Helm chart, on a real control plane, and under a real kubelet in the guest."""
import contextlib
import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from benchmarks.pieces import read_parts
from converting import convert
from fleet_servers import (ControlPlane, Store, kubeconfig, kubernetes_program, rclone_settings,
                           start)
from harness import ROOT, from_conda_forge, run, wait_until, with_packages

pytestmark = pytest.mark.slow

CHART = ROOT / "packaging/fleet/chart"
KEPT = ROOT / "build/cluster"
IMAGE = "example.invalid/p2b:test"
REQUIRED = ("--set", f"image={IMAGE},remote={Store.remote}")
STORE_ADDRESS = "10.0.2.50:8333"


def helm(*arguments, **options):
    return run(from_conda_forge("helm", "kubernetes-helm", "bin/helm"), *arguments, **options)


@pytest.fixture
def stack():
    with contextlib.ExitStack() as running:
        yield running


def test_helm_finds_no_fault():
    helm("lint", "--strict", CHART, *REQUIRED)
    assert "set remote" in helm("template", CHART, "--set", "image=x", status=1).stderr


def test_the_api_server_accepts_it_and_grants_little(stack):
    plane = ControlPlane(stack, "plane")
    for options in ((), ("--set", "textfileDirectory=/var/lib/metrics,rcloneSecret=store,duty=",
                         "--set-json", 'cgroups=["/system.slice/a: *"],labels={"ring": 1}')):
        plane.kubectl("apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors",
                      "-f-", input=helm("template", "p2b", CHART, *REQUIRED, *options).stdout)
    helm("install", "p2b", CHART, "--kubeconfig", plane.config, *REQUIRED)
    for action, answer in (("list pods -A", "yes"), ("get secrets", "no"), ("patch pods", "no")):
        assert plane.kubectl("auth", "can-i", "--as=system:serviceaccount:default:p2b",
                             *action.split(), status=None).stdout.strip() == answer


def make_images(hot):
    """The chart's image; and the same with the test's program, which also serves as a sandbox."""
    with_packages('need umoci rclone busybox-static; build "$1" -DP2B_STATIC=ON\n'
                  'cmake --install "$1" --strip --prefix "$1/tree"\n'
                  '[[ -d $1/added ]] || unpack_missing "$1/added" containerd runc', KEPT)
    run(KEPT / "tree/share/p2b/make-image", KEPT / "tree", KEPT / "p2b.tar", IMAGE)
    Path("layout").mkdir()
    run("tar", "-xf", KEPT / "p2b.tar", "-C", "layout")
    image = ("--image", f"layout:{IMAGE}")
    run("umoci", "insert", *image, hot, "/bin/hot")
    run("umoci", "config", *image, "--config.cmd=sleep", "--config.cmd=99999")
    index = Path("layout/index.json")
    index.write_text(index.read_text().replace(IMAGE, "example.invalid/app:1"))
    run("tar", "-cf", KEPT / "app.tar", "-C", "layout", ".")


def deployment(name, **labels):
    return json.dumps({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
        "spec": {"selector": {"matchLabels": {"app": name}}, "template": {
            "metadata": {"labels": {"app": name, **labels}},
            "spec": {"hostNetwork": True, "tolerations": [{"operator": "Exists"}], "containers": [{
                "name": "main", "image": "example.invalid/app:1",
                "command": ["sh", "-c", "while hot 3000; do sleep 3; done"],
                "securityContext": {"runAsUser": 1234,
                                    "seccompProfile": {"type": "RuntimeDefault"}}}]}}}})


def test_the_daemon_set_records_a_pod(stack, hot):
    make_images(hot)
    store, plane = Store(stack, "store"), ControlPlane(stack, "plane")
    (KEPT / "kubeconfig").write_text(kubeconfig(plane.service))
    shutil.copy(kubernetes_program("kubelet"), KEPT)
    plane.kubectl("create", "secret", "generic", "store", *(
        f"--from-literal={key}={value}" for key, value in rclone_settings(STORE_ADDRESS).items()))
    # The emulated CPU gets next to nothing done within the usual limits.
    helm("install", "p2b", CHART, "--kubeconfig", plane.config, *REQUIRED, "--set",
         "rcloneSecret=store,hostNetwork=true,duty=10s/20s,sendEverySeconds=15,compaction.age=0s",
         "--set", "extraArgs={--overhead=50,--max-stop=200ms},textfileDirectory=/run/metrics")
    plane.kubectl("create", "namespace", "shop")
    for text in (deployment("cart", **{"p2b/record": "true"}), deployment("vault")):
        plane.kubectl("apply", "-n", "shop", "-f-", input=text)
    guest = start(stack, Path.cwd(), "guest", "sh", "-c", 'cd / && exec "$@"', "sh",
                  ROOT / "tests/guest/boot", ROOT / "tests/guest/node", KEPT, process_group=0,
                  env={**os.environ, "P2B_GUEST_PORTS":
                       f"{plane.service}={plane.port} {STORE_ADDRESS}={store.port}"})
    stack.callback(lambda: guest.poll() is None and os.killpg(guest.pid, signal.SIGTERM))

    def happens(condition):
        wait_until(lambda: condition() or guest.poll() is not None, 900, pause=5)
        assert guest.poll() is None, Path("guest.log").read_text()

    happens(lambda: len(store.names()) >= 2)
    store.rclone("sync", "--include=*.piece*", store.remote, "pieces")
    labels = [part.labels for piece in Path("pieces").iterdir() for part in read_parts(piece)[1:]]
    assert {(row["host"], row["namespace"], row["workload"]) for row in labels} == {
        ("guest", "shop", "cart")}
    assert "example.invalid/app:1" in {row.get("image") for row in labels}
    assert b" hot_function " in convert("-p", "pieces", "--label=workload=cart", hot)
    assert not convert("-p", "pieces", hot).startswith(b"no_lbr")
    plane.kubectl("create", "job", "now", "--from=cronjob/p2b-compact")

    def job_status():
        return json.loads(plane.kubectl("get", "job/now", "-o", "json").stdout)["status"]
    happens(lambda: {"succeeded", "failed"} & job_status().keys())
    assert "failed" not in job_status(), Path("guest.log").read_text()
    assert any(name.endswith(".pieces") for name in store.names())
    assert not set(store.names()) & set(os.listdir("pieces"))

"""An S3 server and a Kubernetes control plane, each on loopback."""
import socket
import subprocess
from pathlib import Path

from harness import from_conda_forge, run, wait_until, with_packages

PATIENCE = 180


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [listener.getsockname()[1] for listener in sockets]
    for listener in sockets:
        listener.close()
    return ports


def start(stack, folder, name, *command, **options):
    with open(folder / f"{name}.log", "a") as log:
        process = stack.enter_context(subprocess.Popen(list(map(str, command)), stdout=log,
                                                       stderr=log, cwd=folder, **options))
    stack.callback(process.kill)
    return process


def rclone_settings(endpoint):
    return {f"RCLONE_CONFIG_STORE_{key}": value for key, value in dict(
        TYPE="s3", PROVIDER="SeaweedFS", ENDPOINT=f"http://{endpoint}", ACCESS_KEY_ID="fleet",
        SECRET_ACCESS_KEY="for-tests").items()}


class Store:
    """SeaweedFS. rclone finds it as `remote`, given the variables of `settings`."""
    remote = "store:profiles/pieces"

    def __init__(self, stack, folder):
        with_packages("need rclone")
        self.stack, self.folder = stack, Path(folder).absolute()
        self.folder.mkdir()
        self.ports = free_ports(8)
        self.port = self.ports[0]
        self.settings = rclone_settings(f"127.0.0.1:{self.port}")
        (self.folder / "users.json").write_text(
            '{"identities": [{"name": "fleet", "actions": ["Admin", "Read", "Write", "List"], '
            '"credentials": [{"accessKey": "fleet", "secretKey": "for-tests"}]}]}')
        self.start()

    def start(self):
        names = [f"{part}.port{kind}" for kind in ("", ".grpc")
                 for part in ("s3", "master", "volume", "filer")]
        self.server = start(
            self.stack, self.folder, "weed", from_conda_forge("seaweedfs", "seaweedfs", "bin/weed"),
            "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3", "-s3.port.iceberg=0",
            "-s3.config=users.json", "-master.volumeSizeLimitMB=16", "-volume.max=50",
            "-master.telemetry=false",
            *(f"-{name}={port}" for name, port in zip(names, self.ports)))
        wait_until(lambda: not self.rclone("rcat", "--low-level-retries=1", "--retries=1",
                                           f"{self.remote}/README", input="pieces",
                                           status=None).returncode, PATIENCE)

    def stop(self):
        self.server.terminate()
        self.server.wait()

    def run(self, *command, **options):
        # Debian's rclone fails if that variable is set, even for a store that needs no TLS.
        return run("env", "-u", "AWS_CA_BUNDLE",
                   *(f"{key}={value}" for key, value in self.settings.items()), *command, **options)

    def rclone(self, *arguments, **options):
        return self.run("rclone", *arguments, **options)

    def names(self):
        return self.rclone("lsf", "--include=*.piece*", self.remote).stdout.split()


def kubernetes_program(name):
    return from_conda_forge(
        "kubernetes", "kubernetes-server kubernetes-node kubernetes-client etcd", f"bin/{name}")


def kubeconfig(server):
    return f"""{{apiVersion: v1, kind: Config, current-context: it,
  clusters: [{{name: it, cluster: {{server: "https://{server}", insecure-skip-tls-verify: true}}}}],
  users: [{{name: it, user: {{token: for-tests}}}}],
  contexts: [{{name: it, context: {{cluster: it, user: it}}}}]}}"""


class ControlPlane:
    """Its pods reach it at `service`, which a guest must lead to `port`."""
    service = "10.0.2.97:443"

    def __init__(self, stack, folder):
        folder = Path(folder).absolute()
        folder.mkdir()
        self.port, clients, peers = free_ports(3)
        self.config = folder / "kubeconfig"
        self.config.write_text(kubeconfig(f"127.0.0.1:{self.port}"))
        (folder / "tokens").write_text("for-tests,admin,admin,system:masters\n")
        run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", "key", "-out",
            "certificate", "-subj", "/CN=test", "-addext", "subjectAltName=IP:10.0.2.97",
            cwd=folder)

        def launch(name, *options):
            start(stack, folder, name, kubernetes_program(name), *options)
        launch("etcd", f"--listen-client-urls=http://127.0.0.1:{clients}",
               f"--advertise-client-urls=http://127.0.0.1:{clients}",
               f"--listen-peer-urls=http://127.0.0.1:{peers}")
        launch("kube-apiserver", f"--etcd-servers=http://127.0.0.1:{clients}",
               "--bind-address=127.0.0.1", f"--secure-port={self.port}",
               "--advertise-address=10.0.2.97", "--endpoint-reconciler-type=none",
               "--service-cluster-ip-range=10.0.2.96/27", "--tls-cert-file=certificate",
               "--tls-private-key-file=key", "--token-auth-file=tokens",
               "--authorization-mode=RBAC",
               "--service-account-key-file=key", "--service-account-signing-key-file=key",
               "--service-account-issuer=https://kubernetes.default.svc")
        wait_until(lambda: not self.kubectl("get", "--raw=/readyz", status=None).returncode,
                   PATIENCE)
        helpers = (f"--kubeconfig={self.config}", "--secure-port=0", "--leader-elect=false")
        launch("kube-controller-manager", *helpers, "--root-ca-file=certificate",
               "--service-account-private-key-file=key", "--node-monitor-grace-period=10m")
        launch("kube-scheduler", *helpers)

    def kubectl(self, *arguments, **options):
        return run(kubernetes_program("kubectl"), f"--kubeconfig={self.config}",
                   f"--cache-dir={self.config.parent}/cache", *arguments, **options)

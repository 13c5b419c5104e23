"""An AArch64 machine in QEMU, with no network, that runs one command after another."""
import shlex
import shutil
import subprocess
import sys
import threading
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))

import harness  # noqa: E402
from harness import BUILD, ROOT, Output, run  # noqa: E402

CROSS = BUILD / "aarch64"
SYSROOT = CROSS / "sysroot"
DEBIAN_KERNEL = CROSS / "kernel"
# Everything that QEMU has, with vectors as long as Graviton3's and signatures that cost little.
NEWEST_CPU = "max,pmu=off,pauth-impdef=on,sve128=on,sve256=on"
OLDEST_CPU = "cortex-a72,pmu=off"
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mkdir -p /proc /sys /dev /share /tmp
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
mkdir /dev/pts; mount -t devpts pts /dev/pts
for module in virtio_mmio netfs fscache 9pnet 9pnet_virtio 9p; do
    [ ! -e /$module.ko ] || insmod /$module.ko
done
mount -t 9p -o trans=virtio,msize=512000 share /share || poweroff -f
ip link set lo up
export PATH=/bin
cd /tmp
while echo p2b-ready && read -r _; do
    setsid sh /share/command </dev/null >/stdout 2>/stderr
    echo $? >/status
    cp /stdout /stderr /status /share/
done
"""


def build(output, *arguments, compiler="gcc"):
    return harness.build(output, *arguments, "-mbranch-protection=standard",
                         compiler=f"aarch64-linux-gnu-{compiler}")


def build_sqlite(folder):
    """Debian's SQLite, which runs the SQL on its input as often as its argument says."""
    return build(folder / "sqlite", str(ROOT / "tools/example/runner.c"),
                 f"-idirafter{SYSROOT}/usr/include", "-Wl,--emit-relocs",
                 f"{SYSROOT}/usr/lib/aarch64-linux-gnu/libsqlite3.a", "-lm")


class Guest:
    def __init__(self, folder, cpu=NEWEST_CPU, kernel=DEBIAN_KERNEL, counts_instructions=False):
        """`kernel` holds vmlinuz, and any modules that it needs for 9P. A guest that counts
        instructions has one CPU, and each of them takes a nanosecond."""
        self.share, self.copied = folder / "share", {}
        self.share.mkdir(parents=True)
        root = folder / "root"
        for pattern in ("bin/busybox", "lib/ld-*", "lib/*/*.so*", "usr/lib/*/*.so*"):
            for path in SYSROOT.glob(pattern):
                (root / path.relative_to(SYSROOT)).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, root / path.relative_to(SYSROOT), follow_symlinks=False)
        for module in kernel.glob("*.ko"):
            shutil.copy(module, root)
        (root / "init").write_text(INIT)
        (root / "init").chmod(0o755)
        run("sh", "-c", "find . | cpio -o -H newc --quiet >../initrd", cwd=root)
        self.qemu = subprocess.Popen(
            ["qemu-system-aarch64", "-M", "virt", "-cpu", cpu, "-m", "1G",
             *(("-icount", "shift=0") if counts_instructions else ("-smp", "2")),
             "-nodefaults", "-display", "none", "-no-reboot", "-serial", "stdio",
             "-fsdev", f"local,id=share,path={self.share},security_model=none",
             "-device", "virtio-9p-device,fsdev=share,mount_tag=share",
             "-kernel", kernel / "vmlinuz", "-initrd", folder / "initrd",
             "-append", "quiet panic=-1 cryptomgr.notests"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, errors="replace")
        self.await_prompt(120)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.qemu.kill()
        self.qemu.communicate()

    def await_prompt(self, timeout):
        watchdog = threading.Timer(timeout, self.qemu.kill)
        watchdog.start()
        console = []
        while "p2b-ready" not in (line := self.qemu.stdout.readline()) and line:
            console.append(line)
        watchdog.cancel()
        assert line, "the guest has died or hung:\n" + "".join(console)

    def shell(self, script, *files, status=0, timeout=300):
        """The files are copied into /bin first."""
        for file in files:
            if self.copied.get(file.name) != (file, file.stat().st_mtime_ns):
                self.copied[file.name] = file, file.stat().st_mtime_ns
                shutil.copy(file, self.share)
                script = f"rm -f /bin/{file.name}; cp /share/{file.name} /bin/\n{script}"
        (self.share / "command").write_text(script + "\n")
        print(file=self.qemu.stdin, flush=True)
        self.await_prompt(timeout)
        code, stdout, stderr = ((self.share / name).read_text(errors="replace")
                                for name in ("status", "stdout", "stderr"))
        assert status is None or int(code) == status, stdout + stderr
        return subprocess.CompletedProcess(script, int(code), stdout, stderr)

    def run(self, *command, **options):
        """Each Path is a file of ours."""
        words = (f"/bin/{word.name}" if isinstance(word, Path) else str(word) for word in command)
        return self.shell(shlex.join(words), *(word for word in command if isinstance(word, Path)),
                          **options)

    def output(self, done=None):
        """Moves the guest's p2b-out into the current directory."""
        self.shell("cp -r p2b-out /share/ && rm -r p2b-out")
        shutil.rmtree("p2b-out", ignore_errors=True)
        shutil.move(self.share / "p2b-out", "p2b-out")
        return Output(Path("p2b-out").absolute(), done)

    def record(self, *arguments, prefix=()):
        return self.output(self.run(*prefix, CROSS / "p2b-record", *arguments))

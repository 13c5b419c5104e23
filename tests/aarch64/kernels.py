"""Builds small AArch64 kernels from Debian's source, with clang."""
import os
import shutil

from arm_guest import CROSS

from harness import run, with_packages

KEPT = CROSS / "kernels"
SOURCE = KEPT / "linux-source-6.1"
# What QEMU's machine, the tests and p2b need.
FEATURES = """EXPERT CC_OPTIMIZE_FOR_PERFORMANCE PRINTK TTY SERIAL_AMBA_PL011
    SERIAL_AMBA_PL011_CONSOLE
    BLK_DEV_INITRD BINFMT_ELF BINFMT_SCRIPT PROC_FS PROC_CHILDREN SYSFS DEVTMPFS MULTIUSER FUTEX
    EPOLL SIGNALFD EVENTFD TIMERFD POSIX_TIMERS FILE_LOCKING SHMEM ADVISE_SYSCALLS SECCOMP
    CROSS_MEMORY_ATTACH HIGH_RES_TIMERS PERF_EVENTS KALLSYMS KALLSYMS_ALL NET NET_9P NET_9P_VIRTIO
    NETWORK_FILESYSTEMS 9P_FS VIRTIO_MENU VIRTIO_MMIO ARM64_SVE ARM64_PTR_AUTH ARM64_VA_BITS_48
    UNIX INET SLUB TASK_DELAY_ACCT TASKSTATS BUG""".split()


def build_kernel(name, features, flags=""):
    """Returns the folder of its vmlinuz and vmlinux. Only one with a profile is built anew."""
    if not SOURCE.exists():
        with_packages('need flex bison bc; unpack "$2" "$1/package"\n'
                      'tar -C "$1/package" -xf "$1/package/usr/src/$2.tar.xz"\n'
                      'mv "$1/package/$2" "$1/"; rm -r "$1/package"', KEPT, SOURCE.name)
    folder = KEPT / name
    if (folder / "vmlinuz").exists() and "-fprofile-sample-use" not in flags:
        return folder
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (folder / "wanted").write_text("".join(f"CONFIG_{word}=y\n" for word in FEATURES + features))
    make = ("make", "-s", "-C", SOURCE, f"O={folder}", "ARCH=arm64", "LLVM=-22", "HOSTCC=gcc",
            f"KCFLAGS=-w {flags}", f"-j{os.cpu_count()}")
    run(*make, "allnoconfig", f"KCONFIG_ALLCONFIG={folder}/wanted")
    run(*make, "Image", timeout=3600)
    shutil.copy(folder / "arch/arm64/boot/Image", folder / "vmlinuz")
    return folder


def with_pages_of(kibibytes, name="", flags=""):
    """With the lines that AutoFDO needs."""
    return build_kernel(f"{kibibytes}k{name}",
                        [f"ARM64_{kibibytes}K_PAGES", "DEBUG_KERNEL", "DEBUG_INFO_DWARF5"],
                        f"-gline-tables-only -fdebug-info-for-profiling {flags}")

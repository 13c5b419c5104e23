"""What a new user gets: from the package, from a clone, and from a static tree."""
import os
import pty
import re
import select
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import BUILD, ROOT, Output, build, build_hot, run

TOOLS = ["p2b-optimize", "p2b-record", "p2b-convert", "p2b-report"]
NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups") * (os.geteuid() == 0)


@pytest.fixture(scope="module")
def public():
    """A folder for any user, outside the checkout."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        yield Path(folder)


@pytest.fixture(scope="module")
def package(public):
    run("cpack", "-B", public / "package", cwd=BUILD)
    return next(public.glob("package/p2b_*.deb"))


@pytest.fixture(scope="module")
def usr(package, public):
    run("dpkg", "-x", package, public / "root")
    return public / "root/usr"


def do_the_main_job(tools, public):
    folder = Path(tempfile.mkdtemp(dir=public))
    folder.chmod(0o777)
    build_hot(folder / "app", "hot_function", "-Wl,--emit-relocs")
    output = Output(folder / "p2b-out", run(*NOBODY, tools / "p2b-record", "./app", cwd=folder))
    output.assert_hot("app", "hot_function")
    run(*NOBODY, "sh", "-c", output.suggested_command(), cwd=folder)
    assert run(folder / "app.bolt").stdout == "done\n"
    assert "hot_function" in run(*NOBODY, tools / "p2b-report", cwd=folder).stdout


def options_of(tool):
    return set(re.findall(r"^  (?:-., |    )(--[\w-]+)", run(BUILD / tool, "--help").stdout, re.M))


def test_the_package_does_the_main_job(usr, public):
    do_the_main_job(usr / "bin", public)


def test_an_ordinary_user_optimises_in_a_mount_namespace(usr, public):
    """With its environment gone, only a mount can put the new file in place."""
    app = build(public / "optimizee", "optimizee.c", "-Wl,--emit-relocs")
    done = run(*NOBODY, usr / "bin/p2b-optimize", "--no-measure", "env", "-i", app, cwd=public,
               stdin=subprocess.DEVNULL)
    assert "checked: the same exit status and output" in done.stderr


def test_the_package_depends_on_its_libraries(package, usr):
    depends = {part.split()[0] for part in run("dpkg", "-f", package, "Depends").stdout.split(",")}
    headers = run("objdump", "-p", *(usr / "bin" / tool for tool in TOOLS)).stdout
    needed = set(re.findall(r"NEEDED +(\S+)", headers))
    owners = {run("dpkg", "-S", f"*/{os.uname().machine}-linux-gnu/{name}").stdout.split(":")[0]
              for name in needed}
    assert owners == depends and "libelf1" in depends
    version = run("dpkg", "-f", package, "Version").stdout
    for tool in TOOLS:
        assert run(usr / "bin" / tool, "--version").stdout == f"{tool} {version}"


@pytest.mark.parametrize("tool", TOOLS)
def test_every_option_is_in_the_man_page_and_the_manual(usr, tool):
    page = run("man", "--warnings", "-M", usr / "share/man", tool,
               env=dict(os.environ, MANWIDTH="200"))
    manual = "".join(path.read_text() for path in usr.glob("share/doc/p2b/docs/*.md"))
    assert page.stderr == "" and len(options := options_of(tool)) > 10
    for option in options:
        assert option in page.stdout and option in manual


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_completion(usr, shell):
    Path("some-file").touch()
    words, setting_up = {
        "bash": (["--norc"], f". {usr}/share/bash-completion/completions/p2b-record"),
        "zsh": (["-f"],
                f"fpath+={usr}/share/zsh/vendor-completions; autoload compinit; compinit -uD")
    }[shell]
    terminal, theirs = pty.openpty()
    environment = {"PATH": f"{usr}/bin:/usr/bin:/bin", "TERM": "dumb", "HOME": os.getcwd()}
    with subprocess.Popen(["setsid", "-c", shell, *words], stdin=theirs, stdout=theirs,
                          stderr=theirs,
                          env=environment) as process:
        os.write(terminal, f"{setting_up}\n".encode())
        try:
            for typed, completed in [
                    ("p2b-record --overh", "--overhead"), ("p2b-record --source=loo", "=lookahead"),
                    ("p2b-record --format pre", "preagg"), ("p2b-record -- md5su", "md5sum"),
                    ("p2b-profgen --show-dens", "--show-density"),
                    ("p2b-report some-f", "some-file")]:
                # Goes to the line's start, to print it and not run it.
                os.write(terminal, f"{typed}\t\x01echo $((6*7)) \n".encode())
                seen = b""
                while not (line := re.search(rb"42 (p2b.*)\n", seen)):
                    assert select.select([terminal], [], [], 20)[0], seen
                    seen += os.read(terminal, 4096)
                assert completed in line[1].decode()
        finally:
            process.kill()
            os.close(terminal)
            os.close(theirs)


@pytest.fixture(scope="module")
def from_a_clone(public):
    """By an ordinary user: with clang, without the tools for BPF, and static."""
    run("git", "clone", "-q", "--depth=1", f"file://{ROOT}", clone := public / "clone")
    clone.chmod(0o777)
    configure = (*NOBODY, "cmake", "-B", "build", "-DCMAKE_C_COMPILER=clang-22", "-DP2B_WERROR=ON",
                 "-DP2B_STATIC=ON", "-DCMAKE_BUILD_TYPE=Release", "-DP2B_BPFTOOL=")
    assert "-DP2B_BPF=OFF" in run(*configure, cwd=clone, status=1).stderr
    run(*configure, "-DP2B_BPF=OFF", cwd=clone)
    run(*NOBODY, "cmake", "--build", "build", "--parallel", "2", cwd=clone, timeout=900)
    run(*NOBODY, "cmake", "--install", "build", "--strip", "--prefix", public / "tree", cwd=clone)
    shutil.rmtree(clone)
    return public / "tree"


@pytest.mark.slow
def test_a_clone_does_the_main_job(from_a_clone, public):
    do_the_main_job(from_a_clone / "bin", public)
    assert "P2B_BPF" in run(from_a_clone / "bin/p2b-record", "--check").stdout


@pytest.mark.slow
def test_a_static_tree_runs_with_only_glibc(root, from_a_clone):
    shutil.copytree(from_a_clone, "box/opt/p2b", symlinks=True)
    build_hot("box/app")
    os.mkdir("box/proc")
    for library in re.findall(r"(/\S*/(?:libc|libm|ld-linux[^/]*)\.so\S*) \(",
                              run("ldd", from_a_clone / "bin/p2b-record").stdout):
        os.makedirs(Path(f"box{library}").parent, exist_ok=True)
        shutil.copy(library, f"box{library}")
    inside = ("unshare", "--pid", "--fork", "--root=box", "--mount-proc")
    run(*inside, "/opt/p2b/bin/p2b-record", "/app")
    Output("box/p2b-out").assert_hot("app", "hot_function")
    assert "hot_function" in run(*inside, "/opt/p2b/bin/p2b-report").stdout

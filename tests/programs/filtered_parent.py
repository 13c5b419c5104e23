"""Works beside a sleeping thread and an old child, under a filter as containers have.

The filter allows every call but those that are named.
"""
import subprocess
import sys
import threading
import time

import seccomp


def work(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        sum(range(1000))


child = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
work(0.2)
time.sleep(0.9)
rules = seccomp.SyscallFilter(seccomp.KILL_PROCESS)
forbidden = {seccomp.resolve_syscall(seccomp.Arch.NATIVE, name) for name in sys.argv[1:]}
for number in set(range(450)) - forbidden:
    rules.add_rule(seccomp.ALLOW, number)
rules.load()
threading.Thread(target=time.sleep, args=(60,), daemon=True).start()
work(0.8)
child.communicate()

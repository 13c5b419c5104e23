"""Records a program that checks itself, with as many stops as can be made."""
from harness import record

RELENTLESS = ("--source=lookahead", "--overhead=100", "--depth=64")
PERF_EVENT_OPEN = 298

# Those of tests/programs/waits.c and counts.c, which can endure what hardships.h describes.
WAITS = ["sleeps", "polls", "semaphores", "socket_timeouts", "ring_waits", "handled_signals"]
SOCKET_COUNTS = ["unix_receives", "tcp_receives", "peeks", "datagram_batches", "unix_sends",
                 "tcp_sends", "broken_connections", "stalled_peer"]
OTHER_COUNTS = ["room_for_descriptors", "low_water_mark", "terminal_reads", "pipe_writes",
                "terminal_writes", "file_copies", "endless_reads", "event_batches"]
CALLS = WAITS + SOCKET_COUNTS + OTHER_COUNTS
LIFECYCLES = ["signal_storm", "churn", "exec_from_thread", "leader_exits_first", "vforks",
              "job_control"]
SERVERS = ["epoll_server", "futex_server", "sendfile_to_a_pipe", "socket_transfers"]


def torture(program, case, prefix, milliseconds=800, **options):
    output = record(*RELENTLESS, program, case, milliseconds, prefix=prefix, **options)
    assert output.stdout == "ok\n"
    windows = output.summary["windows"]
    assert "sandbox_failed" not in windows["skipped"]
    assert windows["calls_cut_short"] == 0
    return windows

"""Writes Arm SPE traces, and the perf.data around them, as perf record would."""
import struct

from perf_data import padded, record

PMU = 11
TID, TIME, CPU, IDENTIFIER = 2, 4, 1 << 7, 1 << 16
FIELDS = 1 | TID | TIME | CPU | IDENTIFIER
NON_SECURE = 1 << 63
RETIRED, NOT_TAKEN, MISPREDICTED = 2, 64, 128
NS_PER_TICK, TIME_ZERO = 40, 1_000_000


def packet(header, payload):
    return bytes([header]) + payload.to_bytes(1 << (header >> 4 & 3), "little")


def branch(source, target, ticks=0, events=RETIRED, previous=0, thread=0):
    return b"".join([
        packet(0xb0, source | NON_SECURE), packet(0x64, thread) if thread else b"", packet(0x4a, 1),
        packet(0x52, events), packet(0x98, 9), packet(0xb1, target | NON_SECURE),
        packet(0xb4, previous | NON_SECURE) if previous else b"",
        packet(0x71, ticks) if ticks else b"\1"])


def stamp(ticks, pid, cpu=0):
    return struct.pack("<IIQQQ", pid, pid, ticks and TIME_ZERO + ticks * NS_PER_TICK, cpu, 1)


def command(ticks, pid):
    return record(3, struct.pack("<II", pid, pid) + padded("app") + stamp(ticks, pid))


def mapping(ticks, pid, start, size, offset, path):
    body = struct.pack("<IIQQQ24xII", pid, pid, start, size, offset, 5, 2)
    return record(10, body + padded(str(path)) + stamp(ticks, pid))


def switch(ticks, cpu, leaving, coming):
    return record(15, struct.pack("<II", coming, coming) + stamp(ticks, leaving, cpu), 1 << 13)


def trace(data, cpu=0, thread=-1):
    data += bytes(-len(data) % 8)
    return record(71, struct.pack("<QQQiiiI", len(data), 0, 1, max(cpu, 0), thread, cpu, 0),
                  0) + data


def cycles_event():
    attr = struct.pack("<IIQQQQQ", 0, 112, 0, 4096, FIELDS, 0, 1 << 18) + bytes(64)
    return record(64, attr + struct.pack("<Q", 2), 0)


def cycles_sample(ticks, pid, ip):
    return record(9, struct.pack("<QQ", 2, ip) + stamp(ticks, pid)[:-8])


def recording(records):
    """As a pipe, which perf reads with no index of the traces."""
    flags = 1 << 18 | 1 << 26  # sample_id_all, context_switch
    attr = struct.pack("<IIQQQQQ", PMU, 112, 1 << 32 | 1, 4096, FIELDS, 0, flags) + bytes(64)
    return b"".join([
        struct.pack("<8sQ", b"PERFILE2", 16), record(64, attr + struct.pack("<Q", 1), 0),
        record(79, struct.pack("<QQQQQQ", 4, NS_PER_TICK << 4, TIME_ZERO, 0, 0, 1), 0),
        record(70, struct.pack("<QQQ", 4, PMU, 1), 0), *records])

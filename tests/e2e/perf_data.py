"""Writes small perf.data files in forms that no real recording at hand has."""
import struct

IP, TID, TIME, BRANCH_STACK = 1, 2, 4, 1 << 11
ANY, ANY_CALL, CALL_STACK = 1 << 3, 1 << 4, 1 << 11
USER = 2
CYCLES, BRANCHES, TAKEN_BRANCHES = (0, 0), (0, 4), (4, 0x20c4)


def record(kind, body, misc=USER):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def padded(text):
    return text.encode() + bytes(8 - len(text.encode()) % 8)


def stamp(pid, time):
    return struct.pack("<IIQ", pid, pid, time)


def mapping(time, pid, start, size, offset, path, inode=1):
    body = struct.pack("<IIQQQIIQQII", pid, pid, start, size, offset, 8, 1, inode, 0, 5, 2)
    return record(10, body + padded(str(path)) + stamp(pid, time))


def sample(time, pid, ip, stack=()):
    entries = b"".join(struct.pack("<QQQ", *entry) for entry in stack)
    return record(9, struct.pack("<Q", ip) + stamp(pid, time) + struct.pack("<Q", len(stack))
                  + entries)


ROUND = record(68, b"", 0)


def recording(records, build_ids=(), branch_kinds=ANY, event=CYCLES, period=1000, frequency=0):
    """Build IDs are padded with zeros, as by perf before 5.10."""
    attr = struct.pack("<IIQQQQQ24xQ", event[0], 80, event[1], frequency or period,
                       IP | TID | TIME | BRANCH_STACK, 0, 1 << 18 | bool(frequency) << 10,
                       branch_kinds) + bytes(16)
    data = b"".join(records)
    ids = b"".join(record(0, struct.pack("<i24s", -1, bytes.fromhex(identity)[:20])
                          + padded(str(path)) + bytes(4)) for path, identity in build_ids)
    start = 104 + len(attr)
    header = struct.pack("<8sQQQQQQ16xQ24x", b"PERFILE2", 104, len(attr), 104, len(attr), start,
                         len(data), 1 << 2)
    return header + attr + data + struct.pack("<QQ", start + len(data) + 16, len(ids)) + ids


def with_leaked_flag(recorded, major):
    """As older kernels write it while another session asks for build IDs: each mapping has the flag
    for one, and a device and an inode all the same."""
    data = bytearray(recorded)
    at, size = struct.unpack_from("<QQ", data, 40)
    end = at + size
    while at < end:
        kind, misc, size = struct.unpack_from("<IHH", data, at)
        if kind == 10:
            struct.pack_into("<H", data, at + 4, misc | 1 << 14)
            struct.pack_into("<I", data, at + 40, major)
        at += size
    return bytes(data)


def script_with_chains(path):
    """The text of a recording by p2b-record --call-graph. perf 6.1 prints frames as offsets in
    their files, which llvm-profgen cannot use."""
    data = path.read_bytes()
    at, size = struct.unpack_from("<QQ", data, 40)
    end, lines = at + size, []
    while at < end:
        kind, _, size = struct.unpack_from("<IHH", data, at)
        if kind == 10:
            pid, _, start, length, offset = struct.unpack_from("<IIQQQ", data, at + 8)
            name = data[at + 72:data.index(0, at + 72)].decode()
            lines.append(f"PERF_RECORD_MMAP2 {pid}/{pid}: [{start:#x}({length:#x}) @ {offset:#x} "
                         f"00:00 0 0]: r-xp {name}")
        elif kind == 9:
            depth, *words = struct.unpack_from(f"<{size // 8 - 4}Q", data, at + 32)
            branches = words[depth + 1:]
            if depth and branches:
                lines += [f"\t{frame:16x}" for frame in words[1:depth]]
                lines.append("".join(f" {source:#x}/{target:#x}/P/-/-/0 "
                                     for source, target in zip(branches[::3], branches[1::3])))
        at += size
    return "\n".join(lines) + "\n"

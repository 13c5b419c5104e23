"""Writes small perf.data files in forms that no real recording at hand has."""
import struct

IP, TID, TIME, BRANCH_STACK = 1, 2, 4, 1 << 11
ANY, ANY_CALL, CALL_STACK = 1 << 3, 1 << 4, 1 << 11
USER = 2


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


def recording(records, build_ids=(), branch_kinds=ANY):
    """Build IDs are padded with zeros, as by perf before 5.10."""
    attr = struct.pack("<IIQQQQQ24xQ", 0, 80, 0, 1000, IP | TID | TIME | BRANCH_STACK, 0, 1 << 18,
                       branch_kinds) + bytes(16)
    data = b"".join(records)
    ids = b"".join(record(0, struct.pack("<i24s", -1, bytes.fromhex(identity)[:20])
                          + padded(str(path)) + bytes(4)) for path, identity in build_ids)
    start = 104 + len(attr)
    header = struct.pack("<8sQQQQQQ16xQ24x", b"PERFILE2", 104, len(attr), 104, len(attr), start,
                         len(data), 1 << 2)
    return header + attr + data + struct.pack("<QQ", start + len(data) + 16, len(ids)) + ids

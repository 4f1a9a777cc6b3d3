"""A second reader of traces, written from docs/trace-format.md alone."""

import struct

import numpy as np
import xxhash
import zstandard

TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "V2", "f4", "f8", "c8", "c16"]
CHUNK = 131072


class Payload:
    def __init__(self, data):
        self.data, self.at = data, 0

    def take(self, size):
        self.at += size
        return self.data[self.at - size : self.at]

    def empty(self):
        return self.at == len(self.data)

    def uint(self):
        number = shift = 0
        while True:
            byte = self.take(1)[0]
            number |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return number

    def int(self):
        number = self.uint()
        return (number >> 1) ^ -(number & 1)

    def text(self):
        return self.take(self.uint()).decode()

    def list(self, item):
        return [item() for _ in range(self.uint())]

    def meta(self):
        readers = [
            lambda: bool(self.uint()),
            self.int,
            lambda: struct.unpack("<d", self.take(8))[0],
            self.text,
        ]
        return self.text(), readers[self.uint()]()


def digest(data):
    return xxhash.xxh3_128_intdigest(data).to_bytes(16, "little")


def frame(kind, payload):
    guard = (len(payload) ^ len(payload) >> 16 ^ kind ^ 0xA55A) & 0xFFFF
    checksum = xxhash.xxh3_64_intdigest(payload, seed=kind) & 0xFFFFFFFF
    return struct.pack("<IHHI", len(payload), kind, guard, checksum) + payload


def frames(events):
    assert events[:16] == b"STGSCOPE" + struct.pack("<II", 1, 0xFFFFFFFE)
    at = 16
    while at < len(events):
        length, kind = struct.unpack_from("<IH", events, at)
        payload = events[at + 12 : at + 12 + length]
        assert events[at : at + 12 + length] == frame(kind, payload)
        yield kind, payload
        at += 12 + length


def read_array(p, data, field):
    _, dtype, shape, order = field
    p.uint(), p.uint(), p.uint()
    field_hash = p.take(16)
    p.take(16)
    [p.uint() for _ in range(7)]
    p.take(16 * p.uint())
    size = int(np.prod(shape)) * dtype.itemsize
    hashes = values = b""
    for _ in range(p.uint()):
        chunk_hash, offset, packed = p.take(16), p.uint(), p.uint()
        chunk = data[offset : offset + (packed or min(CHUNK, size - len(values)))]
        if packed:
            assert p.take(4) == xxhash.xxh3_64_digest(chunk)[::-1][:4]
            chunk = zstandard.decompress(chunk)
        assert offset % 64 == 0
        assert digest(chunk) == chunk_hash
        hashes += chunk_hash
        values += chunk
    assert digest(hashes) == field_hash
    return np.frombuffer(values, dtype).reshape(shape, order=order)


def read_batches(events_path):
    """Each call of a trace at level time, as (path, parent's path, meta, begin, end, work)."""
    stages, entries, calls, threads = [], [], {}, {}
    for kind, payload in frames(events_path.read_bytes()):
        p = Payload(payload)
        if kind == 2:
            stages.append(p.text())
        elif kind == 11:
            entries.append(stages[p.uint()])
        elif kind == 12:
            number = p.uint()
            thread = threads.setdefault(number, {"time": 0, "stack": [], "id": number + 1 << 40})
            p.uint()
            read_records(p, thread, entries, calls)
    return [(path, calls.get(parent, [None])[0], *rest) for path, parent, *rest in calls.values()]


def read_records(p, thread, entries, calls):
    stack, given, meta = thread["stack"], {}, {}
    while not p.empty():
        n, kind = divmod(p.uint(), 4)
        if kind == 2 and n == 2:
            meta.update([p.meta()])
        elif kind == 2 and n == 5:
            given[n] = [p.uint() for _ in range(4)] + p.list(p.uint)
            assert p.uint() == 0, "these tests use no device"
        elif kind == 2:
            given[n] = n == 4 or p.uint()
        elif kind == 0:
            thread["time"] += p.uint()
            thread["id"] += 1
            parent = given.get(0, stack[-1] if stack else 0)
            calls[thread["id"]] = [entries[n], parent, meta, thread["time"]]
            stack.append(thread["id"])
            given, meta = {}, {}
        else:
            thread["time"] += n
            calls[given[3] if 3 in given else stack.pop()] += [thread["time"], given.get(5)]
            given = {}


def read_calls(events_path):
    data = events_path.with_suffix(".data").read_bytes()
    stages, fields, calls = [], [], {}
    for kind, payload in frames(events_path.read_bytes()):
        p = Payload(payload)
        if kind == 2:
            stages.append(p.text())
        elif kind == 4:
            fields.append((p.text(), np.dtype(TYPES[p.uint() - 1]), p.list(p.uint), "CF"[p.uint()]))
        elif kind == 5:
            call, _, stage, number, *_ = (p.uint() for _ in range(7))
            calls[call] = (stages[stage], number, dict(p.list(p.meta)), {}, {})
        elif kind == 6:
            call, field, side = p.uint(), fields[p.uint()], p.uint()
            calls[call][3 + side][field[0]] = read_array(p, data, field)
        elif kind == 9:
            assert (p.uint(), p.uint()) == (0, len(data))
    return list(calls.values())

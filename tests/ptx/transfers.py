"""Loads, stores and asynchronous copies."""

import numpy as np

from tests.ptx import races
from tests.ptx.forms import WARP, Fault, form
from tests.ptx.parsing import Address, Literal
from tests.ptx.races import WARP_SIZE
from tests.ptx.threads import constant, parts_of, read_each, reader, write_each, writer
from tests.ptx.types import STORAGE, TYPES

SPACE = r"(global|shared)(?:::cta)?"
CACHE_HINTS = r"(?:\.(?:ca|cg|L1::evict_first|L1::evict_last))?"  # none changes a value
VALUES = r"(?:\.v([24]))?\.([bsu](?:8|16|32|64)|f32|f64)"
MATRICES = r"sync\.aligned\.m8n8\.x([124])(\.trans)?\.shared(?:::cta)?\.b16"

ROW_BYTES = 16  # of a matrix of 8 by 8


def address_reader(operand):
    """A function of the threads that gives their addresses. A sum wraps around in the width of its register."""
    if not isinstance(operand, Address) or isinstance(operand.base, str):
        raise ValueError(f"{operand} is not an address")
    bits = 64 if isinstance(operand.base, Literal) else operand.base.bits
    base, offset = reader(operand.base, f"u{bits}"), STORAGE[bits](operand.offset % (1 << bits))
    return lambda threads: (base(threads) + offset).astype(np.int64)


def registers_of(operand, count):
    parts = parts_of(operand)
    if len(parts) != int(count or 1):
        raise ValueError(f"there are {len(parts)} registers")
    return parts


@form(r"ld\.param(?:::entry)?\.([bsu](?:8|16|32|64)|f32|f64)")
def load_parameter(operands, kind):
    target, address = operands
    write, storage = writer(target, kind), STORAGE[TYPES[kind].bits]

    def run(threads, on):
        raw = np.frombuffer(threads.parameters[address.base], storage, 1, address.offset)
        write(threads, TYPES[kind].decode(raw.repeat(threads.count)), on)

    return run


@form(rf"ld\.{SPACE}{CACHE_HINTS}{VALUES}")
def load(operands, space, count, kind):
    target, address = operands
    writers, addresses = [writer(x, kind) for x in registers_of(target, count)], address_reader(address)
    bits = TYPES[kind].bits

    def run(threads, on):
        who = threads.indices(on)
        raw = np.zeros((threads.count, len(writers) * bits // 8), np.uint8)
        raw[who] = threads.memories[space].read(addresses(threads)[who], threads.numbers[who], raw.shape[1])
        write_each(writers, threads, TYPES[kind].decode(raw.view(STORAGE[bits])), on)

    return run


@form(rf"st\.{SPACE}{VALUES}")
def store(operands, space, count, kind):
    address, source = operands
    readers, addresses = [reader(x, kind) for x in registers_of(source, count)], address_reader(address)

    def run(threads, on):
        who = threads.indices(on)
        raw = read_each(readers, threads)[who].view(np.uint8)
        threads.memories[space].access(races.WRITE, addresses(threads)[who], threads.numbers[who], raw)

    return run


# Matrices of 8 by 8 halves. Lanes 8i to 8i + 7 give the addresses of matrix i's rows. Lane 4g + q holds columns 2q and
# 2q + 1 of row g, in its register i.


def row_givers(threads, on, matrices):
    who = threads.indices(on)
    return who[who % WARP_SIZE < 8 * matrices]


@form(rf"ldmatrix\.{MATRICES}", together=WARP)
def load_matrices(operands, count, transposed):
    target, address = operands
    writers, addresses = [writer(x, "b32") for x in registers_of(target, count)], address_reader(address)

    def run(threads, on):
        who = row_givers(threads, on, len(writers))
        rows = threads.memories["shared"].read(addresses(threads)[who], threads.numbers[who], ROW_BYTES)
        matrices = rows.view(np.uint16).reshape(-1, len(writers), 8, 8)
        if transposed:
            matrices = np.ascontiguousarray(matrices.swapaxes(2, 3))
        by_lane = matrices.view(np.uint32).reshape(-1, len(writers), WARP_SIZE).swapaxes(1, 2)
        registers = np.zeros((threads.count, len(writers)), np.uint32)
        registers[threads.indices(on)] = by_lane.reshape(-1, len(writers))
        write_each(writers, threads, registers, on)

    return run


@form(rf"stmatrix\.{MATRICES}", together=WARP)
def store_matrices(operands, count, transposed):
    address, source = operands
    readers, addresses = [reader(x, "b32") for x in registers_of(source, count)], address_reader(address)

    def run(threads, on):
        by_lane = read_each(readers, threads)[threads.indices(on)].reshape(-1, WARP_SIZE, len(readers))
        matrices = np.ascontiguousarray(by_lane.swapaxes(1, 2)).view(np.uint16).reshape(-1, 8, 8)
        if transposed:
            matrices = np.ascontiguousarray(matrices.swapaxes(1, 2))
        who, rows = row_givers(threads, on, len(readers)), matrices.view(np.uint8).reshape(-1, ROW_BYTES)
        threads.memories["shared"].access(races.WRITE, addresses(threads)[who], threads.numbers[who], rows)

    return run


# Asynchronous copies. From its start until its thread has waited for it, nothing may touch a copy's target.


@form(r"cp\.async\.(?:ca|cg)\.shared(?:::cta)?\.global")
def begin_copy(operands):
    """The last operand is how many of the bytes are read. The rest are zeros."""
    target, source, size, used = operands if len(operands) == 4 else (*operands, operands[-1])
    targets, sources, size, sizes = address_reader(target), address_reader(source), constant(size), reader(used, "u32")

    def run(threads, on):
        who = threads.indices(on)
        wanted = sizes(threads)[who]
        if not np.isin(wanted, (0, size)).all():
            raise Fault("a cp.async of a part of its bytes, which the executor does not know")
        values, reading = np.zeros((len(who), size), np.uint8), who[wanted > 0]
        values[wanted > 0] = threads.memories["global"].read(sources(threads)[reading], threads.numbers[reading], size)
        addresses = targets(threads)[who]
        threads.memories["shared"].access(races.BEGIN_COPY, addresses, threads.numbers[who], values)
        threads.copies.begin(who, addresses, values)

    return run


@form(r"cp\.async\.commit_group")
def commit_copies(operands):
    () = operands
    return lambda threads, on: threads.copies.commit(threads.mask(on))


@form(r"cp\.async\.wait_group")
def wait_for_copies(operands):
    """A copy counts as its thread's write at this moment, so other threads still need a barrier."""
    (left,) = map(constant, operands)

    def run(threads, on):
        for who, addresses, values in threads.copies.wait(threads.mask(on), left):
            threads.memories["shared"].access(races.END_COPY, addresses, threads.numbers[who], values)

    return run

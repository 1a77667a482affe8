"""Products on the tensor cores: `mma` by a warp, and `wgmma` by a warpgroup of four.

Lane 4g + q holds parts of rows g and g + 8 of a warp's 16. Each of its registers has the q-th quarter of 16 bytes of
an input's row, or columns 2q and 2q + 1 of eight in the result. The manual does not say how a sum is rounded. Here it
is cut towards zero, which is the worse way.
"""

import numpy as np

from tests.ptx.forms import WARP, WARPGROUP, Fault, form
from tests.ptx.races import WARP_SIZE
from tests.ptx.threads import constant, read_each, reader, write_each, writer
from tests.ptx.transfers import registers_of
from tests.ptx.types import TYPES, towards_zero

CHUNK = 16  # bytes of a matrix that lie together in shared memory
GROUP_SIZE = 4 * WARP_SIZE
_IN_A_REGISTER = {"f16": "f16x2", "bf16": "bf16x2", "tf32": "tf32"}
_SWIZZLE_BYTES = np.array([CHUNK, 128, 64, 32])  # by a descriptor's top two bits. The first is no swizzle


def fragment_reader(operand, count, kind):
    """A function of the threads that gives [warps, registers, g, the 16 bytes of row g as numbers]."""
    readers = [reader(register, "b32") for register in registers_of(operand, count)]

    def read(threads):
        raw = np.stack([each(threads).reshape(-1, WARP_SIZE) for each in readers], 1)
        return TYPES[_IN_A_REGISTER[kind]].decode(raw).reshape(len(raw), count, 8, -1).astype(np.float64)

    return read


def left_matrices(fragments):
    """[warps, 16, K]. The registers go down the rows first, and then along K."""
    warps, count, _, width = fragments.shape
    return fragments.reshape(warps, count // 2, 16, width).swapaxes(1, 2).reshape(warps, 16, -1)


def by_thread(matrices):
    """From [warps, 16, N] to [threads, N / 2]. Each four registers hold two columns of row g, then of row g + 8."""
    warps, _, N = matrices.shape
    parts = matrices.reshape(warps, 2, 8, N // 8, 4, 2)  # warp, half, g, eight columns, q, column
    return parts.transpose(0, 2, 4, 3, 1, 5).reshape(warps * WARP_SIZE, N // 2)


@form(r"mma\.sync\.aligned\.m16n8k(8|16)\.row\.col\.f32\.(b?f16)\.\2\.f32", together=WARP)
@form(r"mma\.sync\.aligned\.m16n8k(4|8)\.row\.col\.f32\.(tf32)\.tf32\.f32", together=WARP)
def warp_product(operands, K, kind):
    d, a, b, c = operands
    chunks = int(K) * TYPES[kind].bits // 8 // CHUNK
    lefts, rights = fragment_reader(a, 2 * chunks, kind), fragment_reader(b, chunks, kind)
    addends, writers = [reader(x, "f32") for x in registers_of(c, 4)], [writer(x, "f32") for x in registers_of(d, 4)]

    def run(threads, on):
        right = rights(threads).swapaxes(2, 3).reshape(-1, int(K), 8)  # there g numbers the columns
        product = by_thread(left_matrices(lefts(threads)) @ right)
        write_each(writers, threads, towards_zero(product + read_each(addends, threads)), on)

    return run


def chunk_addresses(descriptors, rows, transposed):
    """The manual's canonical layouts, for 32 bytes of K.

    They are [matrices, rows, 2], where a chunk runs along K. Transposed, they are [matrices, 16, rows / 8], where a
    chunk holds eight rows.
    """
    descriptors = descriptors[:, None, None]
    if (descriptors >> 49 & 7).any():
        raise Fault("a descriptor with a base offset, which the executor does not know")
    start, leading, stride = ((descriptors >> low & 0x3FFF) << 4 for low in (0, 16, 32))
    width = _SWIZZLE_BYTES[descriptors >> 62 & 3]
    swizzled, per_line = width > CHUNK, width // CHUNK
    if transposed:
        k, eight = np.ogrid[:16, : rows // 8]
        along_k = k % 8 * width + k // 8 * np.where(swizzled, stride, leading)
        along_rows = eight % per_line * CHUNK + eight // per_line * np.where(swizzled, leading, stride)
    else:
        row, chunk = np.ogrid[:rows, :2]
        along_k = chunk * np.where(swizzled, CHUNK, leading)
        along_rows = row % 8 * width + row // 8 * stride
    addresses = start + along_rows + along_k
    return addresses ^ (addresses >> 7 & per_line - 1) << 4


def read_by_warpgroups(threads, leaders, addresses):
    """The chunks at [warpgroups, chunks]. Any warp may read any of them, so they count as read by two."""
    for reading in (leaders, leaders + GROUP_SIZE - 1):
        numbers = threads.numbers[reading].repeat(addresses.shape[1])
        chunks = threads.memories["shared"].read(addresses.ravel(), numbers, CHUNK)
    return chunks


def check_fenced(threads, leaders, addresses):
    """`wgmma` reads through the async proxy, which sees an ordinary store only after a `fence.proxy.async`."""
    shared, numbers = threads.memories["shared"], threads.numbers[leaders].repeat(addresses.shape[1])
    records = shared.records[shared.places(addresses.ravel(), numbers, CHUNK)]
    fences = threads.clocks.fences[numbers // threads.clocks.block_size]
    if ((records["write_time"] >= np.maximum(fences, 1)) & (records["copied"] == 0)).any():
        raise Fault("wgmma reads a store that no fence.proxy.async has followed")


def described_reader(operand, rows, kind, transposed):
    """A function that begins to read a matrix in shared memory, and gives it as [running warpgroups, rows, K]."""
    descriptors = reader(operand, "s64")

    def read(threads, on):
        who = threads.indices(on)
        leaders, each = who[::GROUP_SIZE], descriptors(threads)[who].reshape(-1, GROUP_SIZE)
        if (each != each[:, :1]).any():
            raise Fault("the threads of a warpgroup give different descriptors")
        addresses = chunk_addresses(each[:, 0], rows, transposed).reshape(len(leaders), -1)
        chunks = read_by_warpgroups(threads, leaders, addresses)
        check_fenced(threads, leaders, addresses)
        threads.products.begin(leaders, addresses, chunks.reshape(len(leaders), -1))
        values = TYPES[_IN_A_REGISTER[kind]].decode(chunks.view(np.uint32)).astype(np.float64)
        if transposed:
            return values.reshape(len(leaders), 16, rows).swapaxes(1, 2)
        return values.reshape(len(leaders), rows, -1)

    return read


@form(r"wgmma\.mma_async\.sync\.aligned\.m64n(\d+)k16\.f32\.(b?f16)\.\2", together=WARPGROUP)
@form(r"wgmma\.mma_async\.sync\.aligned\.m64n(\d+)k8\.f32\.(tf32)\.tf32", together=WARPGROUP)
def warpgroup_product(operands, N, kind):
    """The result is there at once: ptxas, not the PTX, keeps other instructions from its registers until the wait."""
    d, a, b, accumulate, scale_a, scale_b, *transposes = operands
    a_is_described, N = not hasattr(a, "parts"), int(N)
    if len(transposes) != (0 if kind == "tf32" else 1 + a_is_described):
        raise ValueError(f"there are {len(transposes)} flags for transposing")
    *_, a_transposed, b_transposed = 0, 0, *map(constant, transposes)
    lefts = described_reader(a, 64, kind, a_transposed) if a_is_described else fragment_reader(a, 4, kind)
    rights, accumulating = described_reader(b, N, kind, b_transposed), reader(accumulate, "pred")
    addends, writers = ([make(x, "f32") for x in registers_of(d, N // 2)] for make in (reader, writer))
    sign = constant(scale_a) * constant(scale_b)

    def run(threads, on):
        who = threads.indices(on)
        if a_is_described:
            left = lefts(threads, on)
        else:
            left = left_matrices(lefts(threads))[who[::WARP_SIZE] // WARP_SIZE].reshape(len(who) // GROUP_SIZE, 64, -1)
        product = sign * left @ rights(threads, on).swapaxes(1, 2)
        sums = np.where(accumulating(threads)[:, None], read_each(addends, threads), 0).astype(np.float64)
        sums[who] += by_thread(product.reshape(-1, 16, N))
        write_each(writers, threads, towards_zero(sums), on)

    return run


@form(r"wgmma\.fence\.sync\.aligned", together=WARPGROUP)
def fence_registers(operands):
    """Registers are never late here, so there is nothing to order."""
    () = operands
    return lambda threads, on: None


@form(r"wgmma\.commit_group\.sync\.aligned", together=WARPGROUP)
def commit_products(operands):
    () = operands
    return lambda threads, on: threads.products.commit(threads.mask(on))


@form(r"wgmma\.wait_group\.sync\.aligned", together=WARPGROUP)
def wait_for_products(operands):
    """A product may read its matrices at any time until now, so they are read again."""
    (left,) = map(constant, operands)

    def run(threads, on):
        for leaders, addresses, chunks in threads.products.wait(threads.mask(on), left):
            if not np.array_equal(read_by_warpgroups(threads, leaders, addresses).ravel(), chunks.ravel()):
                raise Fault("a matrix in shared memory changed before its wgmma was waited for")

    return run


@form(r"fence\.proxy\.async(?:\.shared::cta)?")
def fence_proxy(operands):
    () = operands
    return lambda threads, on: threads.clocks.proxy_fence(threads.numbers[threads.indices(on)])

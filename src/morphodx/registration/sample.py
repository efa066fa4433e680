"""Linear interpolation of stacks (see `layout`) into arrays that the caller owns."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types, uint64
from numba.extending import intrinsic

from morphodx.image.volume import Floats32
from morphodx.runtime.kernels import kernel

IDENTITY = np.eye(4, dtype=np.float32)
NO_FIELD = np.empty((0, 0, 0, 0), np.float32)


def _lower_copy_two(_: Any, source: Any, index: Any, out: Any, position: Any) -> Any:
    """Do out[position:position + 2] = source[index:index + 2] in one 64-bit move.

    Fetching scattered voxels is most of the cost of interpolation, and this halves the fetches.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def address(n: int) -> Any:
            data = context.make_array(signature.args[n])(context, builder, args[n]).data
            return builder.bitcast(builder.gep(data, [args[n + 1]]), ir.IntType(64).as_pointer())

        builder.store(builder.load(address(0), align=4), address(2), align=4)

    return types.void(source, types.int64, out, types.int64), generate


_copy_two: Any = intrinsic(_lower_copy_two)


@kernel
def sample_into(source: Floats32, matrix: Floats32, field: Floats32, out: Floats32) -> None:
    """Set out[c, x] = source[c, matrix @ x + field[:, x]]; past its edge, `source` repeats it.

    `matrix` is 4×4, from voxels of `out` to voxels of `source`, whose J and K are at least 2.
    `field` lies on the grid of `out`, or is `NO_FIELD`. Both are finite.
    """
    channels, si, sj, sk = source.shape
    _, ni, nj, nk = out.shape
    sizes, strides = (si, sj, sk), (sj * sk, sk, 1)
    first_axis = 0 if si > 1 else 1
    corner = np.empty(nk, np.int32)
    fractions = np.empty((3, nk), np.float32)
    near, far = np.empty(2 * nk, np.float32), np.empty(2 * nk, np.float32)
    columns, zeros = np.empty(nk, np.float32), np.empty(nk, np.float32)
    for k in range(nk):
        columns[k], zeros[k] = k, 0
    shifts = field.reshape(field.size) if len(field) else zeros
    # Each row takes three short loops: locate, fetch, blend. The first and last vectorise.
    for i in range(ni):
        for j in range(nj):
            for k in range(nk):
                corner[k] = 0
            for axis in range(first_axis, 3):
                start = np.float32(matrix[axis, 0] * i + matrix[axis, 1] * j + matrix[axis, 3])
                step, edge = matrix[axis, 2], np.float32(sizes[axis] - 1)
                stride, last_cell = np.int32(strides[axis]), edge - np.float32(1)
                row = (((axis + len(field) - 3) * ni + i) * nj + j) * nk if len(field) else 0
                for k in range(nk):
                    position = start + step * columns[k] + shifts[uint64(row + k)]
                    position = min(max(position, np.float32(0)), edge)
                    low = np.int32(min(position, last_cell))
                    fractions[uint64(axis), k] = position - np.float32(low)
                    corner[k] += low * stride
            for c in range(channels):
                for plane in range(2 - first_axis):
                    origin = (c * si + plane) * sj * sk
                    for k in range(nk):
                        index = origin + corner[k]
                        _copy_two(source, index, near, 2 * k)
                        _copy_two(source, index + sk, far, 2 * k)
                    for k in range(nk):
                        left, right = uint64(2 * k), uint64(2 * k + 1)
                        a = near[left] + fractions[1, k] * (far[left] - near[left])
                        b = near[right] + fractions[1, k] * (far[right] - near[right])
                        value = a + fractions[2, k] * (b - a)
                        if plane:
                            value = out[c, i, j, k] + fractions[0, k] * (value - out[c, i, j, k])
                        out[c, i, j, k] = value


@kernel
def blank_outside(sizes: Floats32, matrix: Floats32, field: Floats32, out: Floats32) -> int:
    """Zero what `sample_into` took from past the edge of a source, and count the other voxels.

    `out` is one channel. A source's voxel reaches half a step past its centre, as in `resample`.
    """
    ni, nj, nk = out.shape
    inside, zeros = np.empty(nk, np.int32), np.zeros(nk, np.float32)
    shifts = field.reshape(field.size) if len(field) else zeros
    half, count = np.float32(0.5), 0
    for i in range(ni):
        for j in range(nj):
            for k in range(nk):
                inside[k] = 1
            for axis in range(3):
                start = np.float32(matrix[axis, 0] * i + matrix[axis, 1] * j + matrix[axis, 3])
                step, far = matrix[axis, 2], sizes[axis] - half
                row = ((axis * ni + i) * nj + j) * nk if len(field) else 0
                for k in range(nk):
                    position = start + step * np.float32(np.int32(k)) + shifts[uint64(row + k)]
                    inside[k] &= (position >= -half) & (position <= far)
            for k in range(nk):
                count += inside[k]
                out[i, j, k] = out[i, j, k] if inside[k] else zeros[k]
    return count

"""The low-level vector code: products, transposes and elimination of small matrices, as numba intrinsics.

Operands are contiguous arrays in the layouts of `planes`. The code is LLVM's portable vector IR, which becomes
AVX2, AVX-512 or NEON for the machine at hand. Sizes are run-time values, so one compilation serves every model.
"""

from collections.abc import Callable
from itertools import product
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

BLOCK = 8  # matrices are padded to a multiple of this
_INDEX, _LANE = ir.IntType(64), ir.IntType(32)
_WIDE = "+avx512f" in (config.CPU_FEATURES or ("" if config.CPU_NAME else binding.get_host_cpu_features().flatten()))


class _Emitter:
    """Vector loads and stores on matrices of one size."""

    def __init__(self, builder: Any, size: Any, element: Any, lanes: int) -> None:
        self.builder, self.size, self.vector = builder, size, ir.VectorType(element, lanes)

    def at(self, matrix: Any, plane: int, row: Any, column: Any) -> Any:
        b = self.builder
        row, column = (_INDEX(i) if isinstance(i, int) else i for i in (row, column))
        return b.gep(matrix, [b.add(b.mul(b.add(b.mul(_INDEX(plane), self.size), row), self.size), column)])

    def load(self, *place: Any) -> Any:
        return self.builder.load(self.builder.bitcast(self.at(*place), self.vector.as_pointer()), align=4)

    def store(self, value: Any, *place: Any) -> None:
        self.builder.store(value, self.builder.bitcast(self.at(*place), self.vector.as_pointer()), align=4)

    def shuffle(self, first: Any, second: Any, lanes: list[int]) -> Any:
        return self.builder.shuffle_vector(first, second, ir.VectorType(_LANE, len(lanes))(lanes))

    def broadcast(self, *place: Any) -> Any:
        return self.spread(self.builder.load(self.at(*place)))

    def spread(self, scalar: Any) -> Any:
        one = self.builder.insert_element(ir.VectorType(scalar.type, self.vector.count)(None), scalar, _LANE(0))
        return self.shuffle(one, one, [0] * self.vector.count)

    def steps(self, stride: int) -> Any:
        return cgutils.for_range_slice(self.builder, _INDEX(0), self.size, _INDEX(stride))


def _emit_product(e: _Emitter, operands: Any, form: str, planes: int, rows: int, vectors: int) -> None:
    """Tiles of `rows` by `vectors`, each held in eight accumulators while the inner index runs."""
    b, (out, left, right, add), lanes = e.builder, operands, e.vector.count
    cells = list(product(range(rows), range(vectors), range(planes)))
    sums = {cell: cgutils.alloca_once(b, e.vector) for cell in cells}
    with e.steps(rows) as (row, _), e.steps(vectors * lanes) as (column, _):
        tile, columns = e.at(out, 0, row, column), e.at(right, 0, 0, column)
        across, down = e.at(left, 0, row, 0), e.at(left, 0, 0, row)
        for cell in cells:
            b.store(e.vector(None), sums[cell])
        with b.if_then(add):
            for i, v, plane in cells:
                b.store(e.load(tile, plane, i, v * lanes), sums[i, v, plane])
        with e.steps(1) as (k, _):
            loaded = {(v, p): e.load(columns, p, k, v * lanes) for v in range(vectors) for p in range(2)}
            for part, i in product(range(2), range(rows)):  # the left factor's real part, then its imaginary
                source, straight = _left_factor(form, part)
                factor = e.broadcast(across, source, i, k) if straight else e.broadcast(down, source, k, i)
                for v, plane in product(range(vectors), range(planes)):
                    total, row_part = b.load(sums[i, v, plane]), loaded[v, plane ^ part]
                    b.store(_accumulate(b, total, factor, row_part, form, part, plane), sums[i, v, plane])
        for i, v, plane in cells:
            e.store(b.load(sums[i, v, plane]), tile, plane, i, v * lanes)


def _emit_paired_product(e: _Emitter, operands: Any, form: str, planes: int) -> None:
    """A whole 8 x 8 product in registers of 16 lanes, each of which holds two rows."""
    b, (out, left, right, add) = e.builder, operands
    narrow, pairs = _Emitter(b, e.size, e.vector.element, BLOCK), range(0, BLOCK, 2)
    lefts = {(p, i): e.load(left, p, i, 0) for p in range(1 if form == "packed" else 2) for i in pairs}
    sums = {(p, i): b.select(add, e.load(out, p, i, 0), e.vector(None)) for p in range(planes) for i in pairs}
    for k, part in product(range(BLOCK), range(2)):
        source, straight = _left_factor(form, part)
        rows = [narrow.load(right, plane ^ part, k, 0) for plane in range(planes)]
        for i in pairs:
            held = lefts[source, i if straight else k - k % 2]
            first, second = (k, BLOCK + k) if straight else (k % 2 * BLOCK + i, k % 2 * BLOCK + i + 1)
            factor = e.shuffle(held, held, [first] * BLOCK + [second] * BLOCK)
            for plane, row in enumerate(rows):
                twice = e.shuffle(row, row, 2 * list(range(BLOCK)))
                sums[plane, i] = _accumulate(b, sums[plane, i], factor, twice, form, part, plane)
    for (plane, i), total in sums.items():
        e.store(total, out, plane, i, 0)


def _left_factor(form: str, part: int) -> tuple[int, bool]:
    """The plane that holds the left factor's real (0) or imaginary (1) part, and whether it is not transposed."""
    return 0 if form == "packed" else part, form == "plain" or (form == "packed" and part == 0)


def _accumulate(b: Any, total: Any, factor: Any, row: Any, form: str, part: int, plane: int) -> Any:
    negative = part == 1 and (plane == 0) == (form == "plain")
    return (b.fsub if negative else b.fadd)(total, b.fmul(factor, row, flags=["contract"]), flags=["contract"])


def _emit_transpose(e: _Emitter, out: Any, matrix: Any, negate: Any) -> None:
    """Each 8 x 8 block goes through three rounds that swap a bit of the row number with one of the column."""
    with e.steps(BLOCK) as (row, _), e.steps(BLOCK) as (column, _):
        source, target = e.at(matrix, 0, row, column), e.at(out, 0, column, row)
        rows = [e.load(source, 0, i, 0) for i in range(BLOCK)]
        for bit in (4, 2, 1):
            low = [BLOCK + j - bit if j & bit else j for j in range(BLOCK)]
            for i in (i for i in range(BLOCK) if not i & bit):
                pair = rows[i], rows[i + bit]
                rows[i], rows[i + bit] = e.shuffle(*pair, low), e.shuffle(*pair, [j + bit for j in low])
        for i, value in enumerate(rows):
            e.store(e.builder.fneg(value) if negate else value, target, 0, i, 0)


def _emit_elimination(e: _Emitter, matrix: Any, memory: Any) -> None:
    """Gaussian elimination turns [H | I] into [L^H | L^-1], up to the rows' scales. The two halves share one matrix:

    before column k is eliminated, the columns to its left hold the second half, and the others the first.
    """
    b, zero, lanes = e.builder, e.vector(None), ir.VectorType(_LANE, BLOCK)(list(range(BLOCK)))
    one = e.vector.element(1)

    def columns_that_are(comparison: str, column: Any, k: Any) -> Any:
        return b.icmp_signed(comparison, lanes, e.spread(b.trunc(b.sub(k, column), _LANE)))

    def times(first: Any, second: Any) -> Any:
        return b.fmul(first, second, flags=["contract"])

    with cgutils.for_range(b, memory) as loop:
        k = loop.index
        inverse = b.fdiv(one, b.load(e.at(matrix, 0, k, k)))
        with e.steps(BLOCK) as (column, _):
            for plane, value in enumerate((e.spread(one), zero)):
                old = e.load(matrix, plane, k, column)
                e.store(b.select(columns_that_are("==", column, k), value, old), matrix, plane, k, column)
        with cgutils.for_range_slice(b, b.add(k, _INDEX(1)), memory, _INDEX(1)) as (i, _):
            real, imaginary = (times(e.broadcast(matrix, plane, i, k), e.spread(inverse)) for plane in range(2))
            with e.steps(BLOCK) as (column, _):
                pivot = [e.load(matrix, plane, k, column) for plane in range(2)]
                for plane, combine in enumerate((b.fadd, b.fsub)):
                    row = b.select(columns_that_are("==", column, k), zero, e.load(matrix, plane, i, column))
                    row = b.fsub(row, times(real, pivot[plane]), flags=["contract"])
                    row = combine(row, times(imaginary, pivot[1 - plane]), flags=["contract"])
                    e.store(row, matrix, plane, i, column)
        root = e.spread(b.call(b.module.declare_intrinsic("llvm.sqrt", [inverse.type]), [inverse]))
        with e.steps(BLOCK) as (column, _):
            for plane in range(2):
                row = times(e.load(matrix, plane, k, column), root)
                e.store(b.select(columns_that_are("<=", column, k), row, zero), matrix, plane, k, column)


def _routine(name: str, emit: Callable[..., None]) -> Callable[..., None]:
    """Code generation that calls `emit` once a module, and otherwise only calls its result."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        first = context.make_array(signature.args[0])(context, builder, arguments[0])
        values = [builder.extract_value(first.shape, signature.args[0].ndim - 1)] + [
            context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, arguments, strict=True)
        ]
        dtype = signature.args[0].dtype
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        function = cgutils.get_or_insert_function(builder.module, kind, f"bornlm_{name}_{dtype}")
        if function.is_declaration:
            function.linkage = "linkonce_odr"
            function.attributes.add("noinline")
            inner = ir.IRBuilder(function.append_basic_block())
            emit(inner, context.get_value_type(dtype), 256 // dtype.bitwidth, *function.args)
            inner.ret_void()
        builder.call(function, values)

    return generate


def _alike(*arrays: Any) -> bool:
    return all(array.layout == "C" and array.dtype == arrays[0].dtype for array in arrays)


def _product(form: str) -> Any:
    @intrinsic
    def multiply(_: Any, out: Any, left: Any, right: Any, add: Any) -> Any:
        planes = out.ndim - 1

        def emit(builder: Any, element: Any, lanes: int, size: Any, *operands: Any) -> None:
            def tiles(size: Any, lanes: int, vectors: int) -> None:
                rows = 8 // (planes * vectors)
                _emit_product(_Emitter(builder, size, element, lanes), operands, form, planes, rows, vectors)

            def tiles_two_vectors_wide(size: Any) -> None:
                tiles(size, *((2 * lanes, 1) if _WIDE else (lanes, 2 // planes)))

            with builder.if_then(builder.icmp_unsigned("==", size, _INDEX(8))):  # the usual sizes get constant strides
                if _WIDE and lanes == BLOCK:
                    _emit_paired_product(_Emitter(builder, _INDEX(8), element, 16), operands, form, planes)
                else:
                    tiles(_INDEX(8), BLOCK if _WIDE else lanes, 1)
                builder.ret_void()
            with builder.if_then(builder.icmp_unsigned("==", size, _INDEX(16))):
                tiles_two_vectors_wide(_INDEX(16))
                builder.ret_void()
            with builder.if_then(builder.icmp_unsigned("==", builder.urem(size, _INDEX(2 * lanes)), _INDEX(0))):
                tiles_two_vectors_wide(size)
                builder.ret_void()
            tiles(size, lanes, 1)

        if _alike(out, left, right) and (left.ndim, right.ndim) == (2 if form == "packed" else 3, 3):
            return types.void(out, left, right, types.boolean), _routine(f"{form}_{planes}", emit)
        return None

    return multiply


# Each is called as (out, left, right, add), and adds to `out` or overwrites it. An `out` with one plane gets
# the real part alone, at half the cost. `out` must not overlap an operand.
multiply = _product("plain")  # left @ right
multiply_adjoint = _product("adjoint")  # left^H @ right
multiply_packed = _product("packed")  # (left - i left^T) @ right, for a real left


def _transposer(negate: bool) -> Any:
    def emit(builder: Any, element: Any, _: int, size: Any, out: Any, matrix: Any) -> None:
        _emit_transpose(_Emitter(builder, size, element, BLOCK), out, matrix, negate)

    @intrinsic
    def transpose(_: Any, out: Any, matrix: Any) -> Any:
        return (types.void(out, matrix), _routine(f"transpose_{negate}", emit)) if _alike(out, matrix) else None

    return transpose


transpose = _transposer(False)  # (out, matrix), both real
transpose_negated = _transposer(True)


@intrinsic
def eliminate(_: Any, matrix: Any, memory: Any) -> Any:
    """Turn the planes of a Hermitian L L^H, of size `memory`, into L^-1. It is NaN unless that is positive definite."""

    def emit(builder: Any, element: Any, _: int, size: Any, *operands: Any) -> None:
        with builder.if_then(builder.icmp_unsigned("==", size, _INDEX(8))):
            _emit_elimination(_Emitter(builder, _INDEX(8), element, BLOCK), *operands)
            builder.ret_void()
        _emit_elimination(_Emitter(builder, size, element, BLOCK), *operands)

    return (types.void(matrix, types.int64), _routine("eliminate", emit)) if _alike(matrix) else None


@intrinsic
def flat(_: Any, array: Any) -> Any:
    """A one-dimensional view, over which LLVM vectorises loops; `ravel` would need numba's runtime."""
    kind = array.copy(ndim=1)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        source, view = (
            context.make_array(array)(context, builder, arguments[0]),
            context.make_array(kind)(context, builder),
        )
        context.populate_array(
            view,
            data=source.data,
            shape=[source.nitems],
            strides=[source.itemsize],
            itemsize=source.itemsize,
            meminfo=None,
        )
        return view._getvalue()

    return (kind(array), generate) if _alike(array) else None


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring array[index] into the cache. It is only a hint, so the index may be out of bounds."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        hint = ir.FunctionType(ir.VoidType(), [address.type, _LANE, _LANE, _LANE])
        for_reading, every_level, of_data = _LANE(0), _LANE(3), _LANE(1)
        function = cgutils.get_or_insert_function(builder.module, hint, "llvm.prefetch.p0")
        builder.call(function, [address, for_reading, every_level, of_data])

    return types.void(array, types.int64), emit

"""A vector type for kernels, with Python's operators. LLVM maps it to whatever registers the CPU has.

A scalar operand is broadcast. Comparisons give a mask for `where` and `lane_bits`. Loads and stores take a
C-contiguous array and an offset, in elements, from its start; they do not check bounds.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, overload, register_model

Vector: TypeAlias = Any

_INT32 = ir.IntType(32)


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any, lanes: int) -> None:
        self.element, self.lanes = element, lanes
        super().__init__(f"{element}x{lanes}")


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


register_model(VectorType)(_VectorModel)


def operation(define: Callable[..., Any]) -> Callable[..., Any]:
    """An intrinsic. `define` takes a typing context and argument types, and returns `emits(...)`."""
    compiled: Callable[..., Any] = intrinsic(define)
    return compiled


def emits(result: Any, arguments: tuple[Any, ...], emit: Callable[..., Any]) -> Any:
    """The signature and code generator of an operation; `emit` takes context, builder and values."""
    return result(*arguments), lambda context, builder, _, values: emit(context, builder, *values)


def call_llvm(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """Call an LLVM intrinsic that is overloaded on its last argument's type."""
    kind = values[-1].type
    suffix = f"v{kind.count}{kind.element.intrinsic_name}" if isinstance(kind, ir.VectorType) else kind.intrinsic_name
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"{name}.{suffix}"), values)


def _shuffle(builder: Any, value: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(value, value, ir.Constant(ir.VectorType(_INT32, len(lanes)), lanes))


def _broadcast(context: Any, builder: Any, value: Any, kind: Any, vector: VectorType) -> Any:
    if isinstance(kind, VectorType):
        return value
    scalar = context.cast(builder, value, kind, vector.element)
    first = builder.insert_element(context.get_value_type(vector)(ir.Undefined), scalar, _INT32(0))
    return _shuffle(builder, first, [0] * vector.lanes)


def _first_vector(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, VectorType)), None)


def _pointer(context: Any, builder: Any, kind: Any, array: Any, offset: Any, target: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset], inbounds=True), target.as_pointer())


def _loader(bits: int) -> Callable[..., Vector]:
    def load(_: Any, array: Any, offset: Any) -> Any:
        vector = VectorType(array.dtype, bits // array.dtype.bitwidth)

        def emit(context: Any, builder: Any, data: Any, at: Any) -> Any:
            target = context.get_value_type(vector)
            return builder.load(_pointer(context, builder, array, data, at, target), align=1)

        return emits(vector, (array, types.intp), emit) if array.layout == "C" else None

    return operation(load)


load = _loader(256)
# A whole cache line: one AVX-512 register, or two of AVX2.
load_line = _loader(512)
# One whole register, for code with too many live values to split each in two.
REGISTER_BITS = 512 if "+avx512f" in (config.CPU_FEATURES or get_host_cpu_features()) else 256
load_register = _loader(REGISTER_BITS)


@operation
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, data: Any, at: Any, value: Any) -> None:
        builder.store(value, _pointer(context, builder, array, data, at, value.type), align=1)

    fits = array.layout == "C" and array.dtype == vector.element
    return emits(types.none, (array, types.intp, vector), emit) if fits else None


@operation
def filled(_: Any, like: Any, scalar: Any) -> Any:
    """A vector of the type of `like`, with `scalar` in every lane."""
    return emits(
        like,
        (like, scalar),
        lambda context, builder, _, value: _broadcast(context, builder, value, scalar, like),
    )


@operation
def lane_count(_: Any, vector: Any) -> Any:
    return emits(types.intp, (vector,), lambda context, *_: context.get_constant(types.intp, vector.lanes))


@operation
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    vector = _first_vector(chosen, otherwise)

    def emit(context: Any, builder: Any, test: Any, yes: Any, no: Any) -> Any:
        yes = _broadcast(context, builder, yes, chosen, vector)
        return builder.select(test, yes, _broadcast(context, builder, no, otherwise, vector))

    return emits(vector, (mask, chosen, otherwise), emit)


@operation
def lane_bits(_: Any, mask: Any) -> Any:
    """A mask as an integer, with lane 0 in the lowest bit."""
    return emits(
        types.uint64,
        (mask,),
        lambda _, builder, value: builder.zext(builder.bitcast(value, ir.IntType(mask.lanes)), ir.IntType(64)),
    )


@operation
def lane_sum(_: Any, vector: Any) -> Any:
    """The sum of floating-point lanes, added in a fixed order."""

    def emit(context: Any, builder: Any, value: Any) -> Any:
        while (half := value.type.count // 2) >= 1:
            low, high = list(range(half)), list(range(half, 2 * half))
            value = builder.fadd(_shuffle(builder, value, low), _shuffle(builder, value, high))
        return context.cast(builder, builder.extract_element(value, _INT32(0)), vector.element, types.float64)

    return emits(types.float64, (vector,), emit)


@operation
def load_as(_: Any, array: Any, offset: Any, like: Any) -> Any:
    """Load bytes or floats, converted to the floating-point vector type of `like`."""

    def emit(context: Any, builder: Any, data: Any, at: Any, model: Any) -> Any:
        stored = context.get_value_type(VectorType(array.dtype, like.lanes))
        value = builder.load(_pointer(context, builder, array, data, at, stored), align=1)
        if array.dtype == types.uint8:
            return builder.uitofp(value, model.type)
        return value if array.dtype == like.element else builder.fpext(value, model.type)

    return emits(like, (array, types.intp, like), emit)


@operation
def popcount(_: Any, word: Any) -> Any:
    return emits(
        types.int64,
        (types.uint64,),
        lambda _, builder, value: call_llvm(builder, "llvm.ctpop", value.type, value),
    )


@operation
def lowest_bit(_: Any, word: Any) -> Any:
    """The position of the lowest set bit; 64 if there is none."""
    return emits(types.int64, (types.uint64,), lambda _, builder, value: builder.cttz(value, cgutils.false_bit))


def _define_operator(symbols: tuple[Any, ...], instruction: Callable[..., Any], compares: bool = False) -> None:
    @operation
    def apply(_: Any, left: Any, right: Any) -> Any:
        vector = _first_vector(left, right)

        def emit(context: Any, builder: Any, a: Any, b: Any) -> Any:
            a = _broadcast(context, builder, a, left, vector)
            return instruction(builder, a, _broadcast(context, builder, b, right, vector))

        return emits(VectorType(types.boolean, vector.lanes) if compares else vector, (left, right), emit)

    # Numba requires a typing function and its implementation to have one signature, annotations included.
    for symbol in symbols:
        overload(symbol, jit_options={"forceinline": True})(
            lambda left, right: (lambda left, right: apply(left, right)) if _first_vector(left, right) else None
        )


def _define_operators() -> None:
    # "contract" allows fused multiply-adds and nothing else: NaN and the order of sums are kept.
    arithmetic = {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}
    bitwise = {"and": "and_", "or": "or_", "xor": "xor", "lshift": "shl", "rshift": "lshr"}
    for name, method in (arithmetic | bitwise).items():
        flags = ("contract",) if name in arithmetic else ()
        _define_operator(
            (getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__")),
            lambda builder, a, b, method=method, flags=flags: getattr(builder, method)(a, b, flags=flags),
        )
    for name, sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
        _define_operator(
            (getattr(operator, name),),
            lambda builder, a, b, sign=sign: builder.fcmp_ordered(sign, a, b),
            compares=True,
        )


_define_operators()

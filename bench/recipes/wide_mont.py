"""The Montgomery product as wide-integer LLVM IR, with every choice of instruction left to LLVM."""

from pathlib import Path

import llvmlite
import llvmlite.binding as llvm
from llvmlite import ir

from bench.building import cached

SYMBOL = "wide_mont"
_LIMB = ir.IntType(64)


def _mul_unit(b: ir.IRBuilder, limbs: list[ir.Value], y: ir.Value, wide: ir.IntType) -> ir.Value:
    """The low halves of the limb products as one number, plus the high halves as another."""
    double = ir.IntType(128)
    low = high = wide(0)
    for i, limb in enumerate(limbs):
        product = b.mul(b.zext(limb, double), b.zext(y, double))
        low = b.or_(low, b.shl(b.zext(b.trunc(product, _LIMB), wide), wide(64 * i)))
        high = b.or_(high, b.shl(b.zext(b.lshr(product, double(64)), wide), wide(64 * i + 64)))
    return b.add(low, high)


def _module(p: int) -> ir.Module:
    assert p.bit_length() % 64, "the recipe needs a spare top bit"
    count = -(-p.bit_length() // 64)
    narrow, wide = ir.IntType(64 * count), ir.IntType(64 * count + 64)
    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [_LIMB.as_pointer()] * 3), SYMBOL)
    b = ir.IRBuilder(function.append_basic_block())
    x, y = ([b.load(b.gep(pointer, [_LIMB(i)])) for i in range(count)] for pointer in function.args[1:])
    p_limbs = [_LIMB(p >> 64 * i & 2**64 - 1) for i in range(count)]

    t = wide(0)
    for y_limb in y:
        t = b.add(t, _mul_unit(b, x, y_limb, wide))
        q = b.mul(b.trunc(t, _LIMB), _LIMB(-pow(p, -1, 2**64) % 2**64))
        t = b.lshr(b.add(t, _mul_unit(b, p_limbs, q, wide)), wide(64))
    t = b.trunc(t, narrow)
    less = b.sub(t, narrow(p))
    result = b.select(b.icmp_signed("<", less, narrow(0)), t, less)
    b.store(result, b.bitcast(function.args[0], narrow.as_pointer()), align=8)
    b.ret_void()
    return module


def compile_object(p: int, features: str) -> Path:
    """An object file for baseline x86-64 with these extra features, such as `+bmi2`."""
    source = str(_module(p))

    def make(folder: Path) -> None:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        target = llvm.Target.from_default_triple()
        machine = target.create_target_machine("x86-64", features, opt=3, reloc="pic", codemodel="small")
        module = llvm.parse_assembly(source)
        module.triple, module.data_layout = target.triple, str(machine.target_data)
        # As under llc, the IR optimiser does not run. It would reassociate the sums into slower code.
        (folder / "mont.o").write_bytes(machine.emit_object(module))

    return cached(f"recipes/wide{features}", (source, llvmlite.__version__), make) / "mont.o"

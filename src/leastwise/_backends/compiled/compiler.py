"""Turn a kernel's Python into machine code, once for each variant, in memory."""

import ctypes
import inspect
import threading
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from llvmlite import binding, ir
from numpy.typing import NDArray

from .language import Code, Value

_lock = threading.RLock()  # LLVM's global context is not for several threads at once


class Processor(NamedTuple):
    """What code is built for, in LLVM's words."""

    triple: str
    name: str
    features: str

    @property
    def vector_bytes(self) -> int:
        features = self.features.split(",")
        return 64 if "+avx512f" in features else 32 if "+avx" in features else 16

    @property
    def n_registers(self) -> int:
        return 16 if self.triple.startswith("x86") and self.vector_bytes < 64 else 32


@cache
def host() -> Processor:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    features = binding.get_host_cpu_features().flatten()
    return Processor(binding.get_process_triple(), binding.get_host_cpu_name(), features)


class Compiled:
    """Machine code that takes integers, and arrays as their addresses. It releases the GIL."""

    def __init__(self, module: binding.ModuleRef, machine: binding.TargetMachine, n: int) -> None:
        self._engine = binding.create_mcjit_compiler(module, machine)
        self._engine.finalize_object()
        self.address: int = self._engine.get_function_address("kernel")
        self._function = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * n)(self.address)

    def __call__(self, *arguments: int | NDArray[np.generic]) -> None:
        self._function(*[it.ctypes.data if isinstance(it, np.ndarray) else it for it in arguments])


class Kernel:
    """Decorates a function `write(code, *variant, **arguments)`.

    The variant is fixed when the kernel is compiled. The keyword-only arguments are the integers
    and addresses that it takes when it runs: `kernel(*variant)(*arguments)`.
    """

    def __init__(self, write: Callable[..., None]) -> None:
        self._write, self._arguments = write, inspect.getfullargspec(write).kwonlyargs
        self._compiled: dict[tuple[object, ...], Compiled] = {}

    def __call__(self, *variant: object) -> Compiled:
        key = (processor := host(), *variant)
        if key not in self._compiled:
            with _lock:
                if key not in self._compiled:
                    module, machine = self.build(processor, *variant)
                    self._compiled[key] = Compiled(module, machine, len(self._arguments))
        return self._compiled[key]

    def build(
        self, processor: Processor, *variant: object
    ) -> tuple[binding.ModuleRef, binding.TargetMachine]:
        source = ir.Module()
        source.triple = processor.triple
        kind = ir.FunctionType(ir.VoidType(), [ir.IntType(64)] * len(self._arguments))
        function = ir.Function(source, kind, "kernel")
        builder = ir.IRBuilder(function.append_basic_block())
        arguments = [Value(builder, argument, np.int64) for argument in function.args]
        code = Code(builder, processor.vector_bytes, processor.n_registers)
        self._write(code, *variant, **dict(zip(self._arguments, arguments, strict=True)))
        builder.ret_void()

        target = binding.Target.from_triple(processor.triple)
        machine = target.create_target_machine(processor.name, processor.features, jit=True)
        module = binding.parse_assembly(str(source))
        module.verify()
        # Kernels choose their own vectors and unrolling, so a few quick passes are enough.
        passes = binding.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_new_gvn_pass()
        passes.add_loop_rotate_pass()
        passes.add_simplify_cfg_pass()
        tuning = binding.create_pipeline_tuning_options()
        passes.run(module, binding.create_pass_builder(machine, tuning))
        return module, machine

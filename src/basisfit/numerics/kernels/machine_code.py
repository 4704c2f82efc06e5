"""The kernels as machine code, which Numba compiles once and later processes only load.

Numba's own cache would do, but reading it means importing Numba and setting up its compiler,
which costs every command and every worker half a second and 70 MB.
"""

import ctypes
import hashlib
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import llvmlite
from llvmlite import binding

from basisfit.errors import InputError, RunError
from basisfit.files import RESERVED, write_bytes
from basisfit.numerics.kernels import processor

_HERE = Path(__file__).parent
# Each kernel is the `entry` of the module NAME_kernel, and is built from these others too.
_SOURCES = {
    "adam": ("simd", "processor"),
    "products": ("../nonlinear/products", "products_value", "in_place", "elementary"),
}
_SYMBOL = "basisfit_entry"
_CHECKSUM_BYTES = hashlib.sha256().digest_size

_loading = threading.Lock()
_engines: dict[str, Any] = {}
if hasattr(os, "register_at_fork"):
    # A child forked in the middle of compiling would wait for ever on the locks that it inherits.
    os.register_at_fork(
        before=_loading.acquire, after_in_parent=_loading.release, after_in_child=_loading.release
    )


def _target_machine() -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(binding.get_process_triple())
    reloc = {"x86": "static", "ppc": "pic"}.get(target.name[:3], "default")
    return target.create_target_machine(
        processor.NAME, processor.FEATURES, opt=3, reloc=reloc, jit=True
    )


def _entry(kernel: str) -> Any:
    """It has no meaning as plain Python, so it is compiled even where NUMBA_DISABLE_JIT is set."""
    from numba import config

    disabled, config.DISABLE_JIT = config.DISABLE_JIT, False
    try:
        return import_module(f"basisfit.numerics.kernels.{kernel}_kernel").entry
    finally:
        config.DISABLE_JIT = disabled


def _compile(kernel: str) -> tuple[bytes, bool]:
    """An object file, and whether it can run in a process that has not imported Numba."""
    entry = _entry(kernel)
    module, machine = binding.parse_assembly(entry.inspect_llvm()), _target_machine()
    for item in (*module.functions, *module.global_variables):
        if item.name == entry.native_name:
            item.name = _SYMBOL
        elif not item.is_declaration:
            item.linkage = "internal"
    # Once it can see every caller, LLVM drops the code that would report exceptions to Python.
    options = binding.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization = options.loop_unrolling = False
    builder = binding.create_pass_builder(machine, options)
    builder.getModulePassManager().run(module, builder)
    needs = [function.name for function in module.functions if function.is_declaration]
    return machine.emit_object(module), all(name.startswith("llvm.") for name in needs)


def _cache_files(kernel: str) -> list[Path]:
    """Where the code may be kept, in order of preference."""
    facts = llvmlite.__version__, binding.get_process_triple(), processor.NAME, processor.FEATURES
    key = hashlib.sha256(repr(facts).encode())
    try:
        for source in (f"{kernel}_kernel", *_SOURCES[kernel], "machine_code"):
            key.update((_HERE / f"{source}.py").read_bytes())
    except OSError:
        return []
    name = f"{kernel}-{key.hexdigest()[:24]}.code"
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen, "basisfit", name)]
    own = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "basisfit")
    return [_HERE / "__pycache__" / name, *([own / name] if own.is_absolute() else [])]


def _read(file: Path) -> bytes | None:
    """Damaged code would crash the process, so a file starts with the hash of the rest."""
    try:
        content = file.read_bytes()
    except OSError:
        return None
    checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    return code if hashlib.sha256(code).digest() == checksum else None


def _keep(code: bytes, files: list[Path]) -> None:
    """Where no folder will take it, each process compiles for itself."""
    for file in files:
        with suppress(OSError, InputError, RunError):
            file.parent.mkdir(parents=True, exist_ok=True)
            write_bytes(file, hashlib.sha256(code).digest() + code, RESERVED)
            return


def load(kernel: str, announce: Callable[[], None] = lambda: None) -> int:
    """The address of the kernel. `announce` is called first if it has to be compiled."""
    with _loading:
        if kernel not in _engines:
            files = _cache_files(kernel)
            if not (code := next(filter(None, map(_read, files)), None)):
                announce()
                code, stands_alone = _compile(kernel)
                _keep(code, files if stands_alone else [])
            engine = binding.create_mcjit_compiler(binding.parse_assembly(""), _target_machine())
            engine.add_object_file(binding.ObjectFileRef.from_data(code))
            engine.finalize_object()
            _engines[kernel] = engine
        return int(_engines[kernel].get_function_address(_SYMBOL))


def call(kernel: str, *arguments: Any) -> int:
    """Run the kernel on contiguous arrays and whole numbers, without the interpreter's lock."""
    words = [value.ctypes.data if hasattr(value, "ctypes") else int(value) for value in arguments]
    function = ctypes.CFUNCTYPE(ctypes.c_ssize_t, *[ctypes.c_ssize_t] * len(words))
    return int(function(load(kernel))(*words))

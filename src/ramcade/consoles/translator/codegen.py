"""Compiles LLVM IR on standard input into an object file on standard output.

It runs as a script, in a process of its own: there it holds neither the GIL nor llvmlite's lock, its memory is returned
when it ends, and it can be stopped at any moment. It imports nothing of ramcade's, so that it starts quickly.
"""

import sys
from typing import Any

from llvmlite import binding


def host_machine() -> Any:
    """Return an LLVM target machine for this computer's processor."""
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        cpu=binding.get_host_cpu_name(),
        features=binding.get_host_cpu_features().flatten(),
        opt=2,
        reloc="pic",
        codemodel="small",  # Blocks then reach each other by relative jumps.
        jit=True,
    )


def compile_module(source: str) -> bytes:
    """Return the object file of a module. No IR passes are run: they would double the time and gain little."""
    module = binding.parse_assembly(source)
    module.triple = binding.get_process_triple()
    return bytes(host_machine().emit_object(module))


if __name__ == "__main__":
    sys.stdout.buffer.write(compile_module(sys.stdin.read()))

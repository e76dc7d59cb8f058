"""The translator, which turns the code that a game runs most into the host's machine code.

    the profile -> `blocks` -> `emitter` (LLVM IR) -> `codegen` (an object file) -> `cache` -> `Cart.blocks`

`background.Translator` decides when. Each console's own `translator` folder decodes and emits its CPU's instructions.
The results are the interpreter's to the cycle, whatever has been translated.
"""

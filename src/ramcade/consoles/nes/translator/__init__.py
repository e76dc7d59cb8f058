"""The translator, which turns the 6502 code that a game runs most into the host's machine code.

    the profile -> `blocks` -> `emitter` (LLVM IR) -> `codegen` (an object file) -> `cache` -> `Cart.blocks`

`background.Translator` decides when. The results are the interpreter's to the cycle, whatever has been translated.
"""

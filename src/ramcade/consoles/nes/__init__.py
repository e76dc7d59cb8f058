"""The Nintendo Entertainment System. `console.NES` is the interface, and `core` is the compiled emulator."""

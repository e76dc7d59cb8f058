"""The 6502's side of `consoles.translator`."""

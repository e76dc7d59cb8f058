"""The NES's sound. It is made from a log of the program's writes to the APU, and only when someone listens."""

"""The Game Boy and Game Boy Color, emulated by PyBoy."""

"""Game files, which say what a ROM's memory means, and the ROM store."""

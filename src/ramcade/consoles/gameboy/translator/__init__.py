"""The SM83's side of `consoles.translator`."""

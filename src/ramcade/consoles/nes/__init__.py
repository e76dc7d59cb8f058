"""The Nintendo Entertainment System, one file per chip. `console.NES` is the way in; `rom` needs no compiler."""

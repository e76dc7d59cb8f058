"""The Genesis, Master System, SNES and Game Boy Advance, on the libretro cores that stable-retro installs."""

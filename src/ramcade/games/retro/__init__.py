"""stable-retro's NES integrations as game files. They are read from the installed package, and none is shipped."""

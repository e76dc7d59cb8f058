"""stable-retro's integrations as game files. They are read from the installed package, and none is shipped."""

"""The Atari 2600, through ale-py's build of the Stella emulator."""

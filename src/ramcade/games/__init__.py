"""Game files: what a cartridge's RAM means."""

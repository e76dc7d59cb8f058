"""The studio: a page on loopback for playing, searching RAM, editing game files and following runs."""

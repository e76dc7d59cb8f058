"""The studio: a local web page for playing games, searching RAM, editing game files and following runs."""

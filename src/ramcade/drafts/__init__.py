"""Drafts a game file for an unknown NES ROM, by experiments on save states."""

"""Drafts a game file for an unknown NES or Game Boy ROM, by experiments on save states."""

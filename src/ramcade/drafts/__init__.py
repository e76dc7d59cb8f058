"""Drafts a game file for an NES ROM that nothing is known of, by experiments on save states."""

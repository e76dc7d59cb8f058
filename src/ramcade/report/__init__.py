"""Presenting results: videos, maps, and the HTML report with its tables and plots."""

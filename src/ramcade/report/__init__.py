"""Showing results: video, plots and pages."""

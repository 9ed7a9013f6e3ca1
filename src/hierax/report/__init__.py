"""Figures and pages, made from a folder alone."""

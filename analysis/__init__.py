"""Measures, statistics, figures and reports."""

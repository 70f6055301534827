"""Measurements of speed and memory; run one with `python run.py benchmark NAME`."""

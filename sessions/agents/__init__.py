"""Answering agents' turns with model calls, and the sweeps that run whole studies unattended."""

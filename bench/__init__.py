"""Benchmarks. `python -m bench` lists them."""

from reader.telemetry import turn_off_telemetry

turn_off_telemetry()

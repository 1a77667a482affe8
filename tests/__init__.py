import os

from reader.telemetry import turn_off_telemetry

turn_off_telemetry()
os.environ["HF_UPDATE_DOWNLOAD_COUNTS"] = "0"  # or `datasets`, which only the tests use, reports what it loads

"""Hugging Face's client, and the benchmarks' ONNX Runtime, report on their use unless they are told not to."""

import os
import sys


def turn_off_telemetry() -> None:
    """Call this before importing ONNX Runtime or Hugging Face's client, which read their settings once."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # which hf_xet and transformers follow too
    if "huggingface_hub.constants" in sys.modules:  # the program that uses us imported it first
        vars(sys.modules["huggingface_hub.constants"])["HF_HUB_DISABLE_TELEMETRY"] = True

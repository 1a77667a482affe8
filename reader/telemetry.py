"""Turns off the usage reports that Hugging Face's client and the benchmarks' ONNX Runtime send by default."""

import os
import sys


def turn_off_telemetry() -> None:
    """Turn telemetry off. Call it before importing ONNX Runtime or Hugging Face's client, which read this once."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # hf_xet and transformers follow this too
    if "huggingface_hub.constants" in sys.modules:  # the program that uses us imported it first
        vars(sys.modules["huggingface_hub.constants"])["HF_HUB_DISABLE_TELEMETRY"] = True

"""Detectors and relation models: pixels in, objects and relations out."""

import os

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"  # read when openvino is imported

"""Ridgeline's benchmark suite: real models, timed against other engines and the hardware."""

import os

# These libraries report usage unless told not to before they load. Child processes inherit this.
os.environ.update(
    HF_HUB_DISABLE_TELEMETRY="1", OPENVINO_TELEMETRY_OPTOUT="1", ORT_DISABLE_TELEMETRY="1"
)

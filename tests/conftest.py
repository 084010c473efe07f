import os

# ONNX Runtime, the peer in many tests, reports usage unless it finds this when it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

"""Text generation beside ONNX Runtime: `python -m bench.language`."""

"""What Optimum needs of `onnxruntime.transformers` to run a model."""

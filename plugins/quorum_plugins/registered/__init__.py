"""ONNX models that the operator registers, as extractors."""

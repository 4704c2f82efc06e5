"""An ONNX graph in float64."""

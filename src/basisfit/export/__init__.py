"""One folder a target. Exporters know layers, never methods."""

"""One file a target. Exporters know layers, never methods."""

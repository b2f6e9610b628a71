"""Configuration: base classes, presets and their resolution. Nothing here imports torch."""

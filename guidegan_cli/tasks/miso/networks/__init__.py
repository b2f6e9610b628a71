"""The generators, style encoders and discriminators of MISO."""

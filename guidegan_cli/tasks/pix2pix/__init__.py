"""Supervised translation from aligned pairs of images (Isola, Zhu, Zhou and Efros, 2017)."""

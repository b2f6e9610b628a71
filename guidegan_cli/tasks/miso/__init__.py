"""MISO (Na, Yoo and Choo, 2020): unpaired translation from one input to many outputs, under a style code."""

"""Scoring models and comparing ablations, for any task."""

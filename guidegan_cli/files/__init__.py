"""Listing, reading and writing files, without losing any."""

"""Model files and training states: their format, migrations and location."""

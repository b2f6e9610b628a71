"""One package for each task. `guidegan_cli.registry` lists their entry points."""

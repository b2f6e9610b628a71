from guidegan_cli.cli import main

main()

"""One module per command. Import heavy code inside the command, so that `--help` stays instant."""

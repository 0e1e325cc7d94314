"""The command line: a module per command, or pair of commands, and `app`, which lists them."""

"""Commands for the engine, such as "roll this session over", and the receipts that answer them.

The tray and the command line send them with `client`. They travel as files, which `inbox` reads and
writes, so a command can wait until dsh is running.
"""

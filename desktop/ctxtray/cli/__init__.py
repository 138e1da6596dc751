"""The `ctxtray` command line, built with click.

`main` lists the subcommands and the module that defines each. A subcommand's docstring is its
`--help` text.
"""

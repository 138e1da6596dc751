"""Context Tray: a desktop companion for DeepSeek Harness (dsh).

These words are used throughout. docs/architecture.md has the others.

window    The messages that the model sees at one time.
rollover  Ending a window without a summary. One message, the anchor, replaces the old ones.
journal   The anchor's record of what was said and done. `rules.carry` writes it.
keep      A rule of the person's that is put into every request, such as "Never push".
seq       An event's number in its session's log.
bridge    Our JavaScript plugin inside dsh. It starts the engine, and asks it what to do.
engine    The Python process that makes those decisions.
receipt   The answer to a command, such as a click on the round button.
"""

__version__ = "0.2.0"

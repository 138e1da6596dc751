"""Context Tray: a desktop companion for DeepSeek Harness (dsh).

These words are used throughout. docs/architecture.md has the others.

home      dsh's data folder, which holds the sessions' logs. Several dsh processes may share one.
seq       An event's number in its session's log.
window    The messages that the model sees at one time. dsh calls their list the surface.
          As a number, it is the most tokens that the model can take.
line      A size in tokens at which something happens. At the rollover line the model is asked for
          its notes, and at the trigger line, a little higher, the window rolls over.
rollover  Ending a window without a summary. One message, the anchor, replaces the old ones.
journal   The anchor's record of what was said and done. `rules.carry` writes it.
trim      Replacing single tool results in the window with one-line stubs.
keep      A rule of the person's that is put into every request, such as "Never push".
bridge    Our JavaScript plugin inside dsh. It starts the engine, and asks it what to do.
engine    The Python process that makes those decisions.
hook      The bridge's question about a session. The engine's answer is a directive.
receipt   The answer to a command, such as a click on the round button.
"""

__version__ = "0.2.0"

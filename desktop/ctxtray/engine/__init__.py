"""The engine: the Python process that makes every decision for our plugin inside dsh.

That plugin, the bridge, starts one engine for each dsh process and sends it questions, such as "the
agent is about to take a step: what should I do?". The modules, from the outside in:

  protocol        The questions and their answers.
  server          Reads questions from standard input, and writes the answers.
  core            Passes each question to the code that answers it.
  sessions        Reads a session's log before a question about it is answered.
  hooks           Chooses one of the next three for that question.
  inbox_handlers  Runs commands from the tray and the command line.
  slash           Runs commands that are typed in dsh.
  automatic       Rolls over and reminds the model without being asked.
  tools           The tools that the model can call.
"""

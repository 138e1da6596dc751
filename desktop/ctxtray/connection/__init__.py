"""Installing Context Tray in a dsh home, and finding out whether it runs there.

A home is the folder in which dsh keeps its state, usually `~/.dsh`. `install` adds our plugin to a
home and removes it, `state` says whether that works, and `presence` lists the engines that run.
"""

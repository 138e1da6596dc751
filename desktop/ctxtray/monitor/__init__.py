"""Watches dsh's folders in a background thread, and publishes snapshots for the tray to show.

`service.Monitor` is the entry point. It has a `home.HomeMonitor` for each dsh home, which is a
folder such as ~/.dsh that holds session logs. `snapshot` defines what is published.
"""

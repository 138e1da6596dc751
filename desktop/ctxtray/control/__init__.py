"""What the tray, the command line and the engine all do, joining the archive to the link."""

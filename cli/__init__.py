"""The commands: options in, text out. Installed as caffepy.cli."""

"""From a NetParameter to something that runs."""

from caffepy.net.net import Net

__all__ = ["Net"]

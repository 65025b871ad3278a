from caffepy import Detector

__all__ = ["Detector"]

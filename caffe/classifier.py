from caffepy import Classifier

__all__ = ["Classifier"]

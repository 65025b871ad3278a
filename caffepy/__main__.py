"""`python -m caffepy`"""

from importlib import import_module

import_module("caffepy.cli.main").main(prog_name="caffepy")

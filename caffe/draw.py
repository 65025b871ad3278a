"""Another name for `caffepy.scripting.draw`."""

import sys

from caffepy.scripting import draw

sys.modules[__name__] = draw

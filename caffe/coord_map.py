"""Another name for `caffepy.scripting.coord_map`."""

import sys

from caffepy.scripting import coord_map

sys.modules[__name__] = coord_map

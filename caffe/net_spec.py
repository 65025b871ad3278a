"""Another name for `caffepy.scripting.net_spec`."""

import sys

from caffepy.scripting import net_spec

sys.modules[__name__] = net_spec

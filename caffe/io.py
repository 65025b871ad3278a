"""Another name for `caffepy.scripting.io`."""

import sys

from caffepy.scripting import io

sys.modules[__name__] = io

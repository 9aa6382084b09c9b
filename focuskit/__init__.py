"""Measure, flag and repair over- and under-focus in any network.

Names are imported on first use, so that the command line starts without torch. `__init__.pyi` lists them.
"""

import lazy_loader

__version__ = "0.3.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

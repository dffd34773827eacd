"""Train, align and combine word embeddings in JAX.

The public names are listed in `__init__.pyi`. They load on first use, so that importing the package
imports neither JAX nor NumPy.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

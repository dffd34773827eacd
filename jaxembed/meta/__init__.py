"""Meta-embeddings as pure functions. Names load on first use, since Flax is slow to import."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

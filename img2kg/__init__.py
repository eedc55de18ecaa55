"""Turn photos into an RDF knowledge graph.

The names in __init__.pyi are imported on first use, so that work on graphs never waits for torch.
"""

import lazy_loader

from img2kg.scene import Scene

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

Scene.draw = lambda scene: __getattr__("scene_png")(scene)

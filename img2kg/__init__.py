"""Turn photos into an RDF knowledge graph.

Names are imported on first use, so that work on graphs never waits for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from img2kg.cocofile import read_boxes as read_boxes
    from img2kg.errors import Img2kgError as Img2kgError
    from img2kg.knowledge.connection import Login as Login
    from img2kg.knowledge.endpoint import Endpoint as Endpoint
    from img2kg.knowledge.logic import formula as formula
    from img2kg.knowledge.output import to_graph as to_graph
    from img2kg.knowledge.output import write as write
    from img2kg.knowledge.push import push as push
    from img2kg.knowledge.query import open_graph as open_graph
    from img2kg.knowledge.query import query as query
    from img2kg.knowledge.search.finder import Finder as Finder
    from img2kg.knowledge.search.finder import find as find
    from img2kg.pipeline.extractor import Extractor as Extractor
    from img2kg.pipeline.extractor import extract as extract
    from img2kg.scene import Box as Box
    from img2kg.scene import Relation as Relation
    from img2kg.scene import Scene as Scene
    from img2kg.scene import SceneObject as SceneObject
    from img2kg.scenefile import read_scenes as read_scenes
    from img2kg.scenefile import write_scenes as write_scenes

__version__ = "0.1.0"

_MODULE_OF = {
    "Box": "scene",
    "Endpoint": "knowledge.endpoint",
    "Extractor": "pipeline.extractor",
    "Finder": "knowledge.search.finder",
    "Img2kgError": "errors",
    "Login": "knowledge.connection",
    "Relation": "scene",
    "Scene": "scene",
    "SceneObject": "scene",
    "extract": "pipeline.extractor",
    "find": "knowledge.search.finder",
    "formula": "knowledge.logic",
    "open_graph": "knowledge.query",
    "push": "knowledge.push",
    "query": "knowledge.query",
    "read_boxes": "cocofile",
    "read_scenes": "scenefile",
    "to_graph": "knowledge.output",
    "write": "knowledge.output",
    "write_scenes": "scenefile",
}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'img2kg' has no attribute {name!r}")
    return getattr(import_module(f"img2kg.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__

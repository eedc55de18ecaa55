"""Turn photos into an RDF knowledge graph.

Names are imported on first use, so that work on graphs never waits for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from img2kg.cocofile import read_boxes as read_boxes
    from img2kg.diagnostics.ablation import ablate as ablate
    from img2kg.diagnostics.ablation_figure import draw_ablation as draw_ablation
    from img2kg.diagnostics.explaining import explain as explain
    from img2kg.diagnostics.explaining import explain_fact as explain_fact
    from img2kg.diagnostics.explaining import explain_image as explain_image
    from img2kg.diagnostics.explanation_figure import draw_explanation as draw_explanation
    from img2kg.diagnostics.explanation_figure import heatmap_png as heatmap_png
    from img2kg.diagnostics.scene_figure import scene_png as scene_png
    from img2kg.errors import Img2kgError as Img2kgError
    from img2kg.knowledge.connection import Login as Login
    from img2kg.knowledge.endpoint import Endpoint as Endpoint
    from img2kg.knowledge.extension import load_ontology as load_ontology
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
    from img2kg.training.deictic import DeicticRecipe as DeicticRecipe
    from img2kg.training.deictic import train_deictic as train_deictic
    from img2kg.training.detector import DetectorRecipe as DetectorRecipe
    from img2kg.training.detector import train_detector as train_detector
    from img2kg.training.evaluation import evaluate as evaluate
    from img2kg.training.relations import RelationsRecipe as RelationsRecipe
    from img2kg.training.relations import train_relations as train_relations
    from img2kg.training.sources import find_sources as find_sources
    from img2kg.training.synth import write_synthetic as write_synthetic
    from img2kg.viewer.app import viewer_app as viewer_app
    from img2kg.vision.settings import Settings as Settings

__version__ = "0.2.0.dev0"

_MODULE_OF = {
    "Box": "scene",
    "DeicticRecipe": "training.deictic",
    "DetectorRecipe": "training.detector",
    "Endpoint": "knowledge.endpoint",
    "Extractor": "pipeline.extractor",
    "Finder": "knowledge.search.finder",
    "Img2kgError": "errors",
    "Login": "knowledge.connection",
    "Relation": "scene",
    "RelationsRecipe": "training.relations",
    "Scene": "scene",
    "SceneObject": "scene",
    "Settings": "vision.settings",
    "ablate": "diagnostics.ablation",
    "draw_ablation": "diagnostics.ablation_figure",
    "draw_explanation": "diagnostics.explanation_figure",
    "evaluate": "training.evaluation",
    "explain": "diagnostics.explaining",
    "explain_fact": "diagnostics.explaining",
    "explain_image": "diagnostics.explaining",
    "extract": "pipeline.extractor",
    "find": "knowledge.search.finder",
    "find_sources": "training.sources",
    "formula": "knowledge.logic",
    "heatmap_png": "diagnostics.explanation_figure",
    "load_ontology": "knowledge.extension",
    "open_graph": "knowledge.query",
    "push": "knowledge.push",
    "query": "knowledge.query",
    "read_boxes": "cocofile",
    "read_scenes": "scenefile",
    "scene_png": "diagnostics.scene_figure",
    "to_graph": "knowledge.output",
    "train_deictic": "training.deictic",
    "train_detector": "training.detector",
    "train_relations": "training.relations",
    "viewer_app": "viewer.app",
    "write": "knowledge.output",
    "write_scenes": "scenefile",
    "write_synthetic": "training.synth",
}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'img2kg' has no attribute {name!r}")
    return getattr(import_module(f"img2kg.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__

"""The user's own concepts and classes, applied to what is cached of a photo."""

import hashlib
import threading
from collections.abc import Sequence
from contextlib import closing
from functools import cached_property
from typing import TYPE_CHECKING

from img2kg.knowledge.ontology import Ontology
from img2kg.pipeline.entries import own_classes, own_concepts
from img2kg.pipeline.store import result_store
from img2kg.progress import track
from img2kg.scene import Scene
from img2kg.vision import hub
from img2kg.vision.analysis import Analysis
from img2kg.vision.configs import PromptedTerm

if TYPE_CHECKING:
    from torch import Tensor

    from img2kg.vision.naming.own import OwnClasses, OwnConcepts

_AT_ONCE = 16  # captions


class OwnWords:
    """Thread-safe. The text model loads only for a prompt whose vector is not in the cache."""

    def __init__(
        self, concepts: Sequence[PromptedTerm], classes: Sequence[PromptedTerm], *, lasting: bool
    ) -> None:
        self._concepts, self._classes, self._lasting = concepts, classes, lasting
        self.identity = hashlib.sha256(ascii((concepts, classes)).encode()).hexdigest()[:16]
        self._lock = threading.Lock()

    def __call__(self, analysis: Analysis) -> Scene:
        """The scene with the user's words among its candidates, and in its provenance."""
        assert analysis.embedding
        scene = analysis.scene
        with self._lock:
            if self._classes and analysis.embedding.boxes:
                scene = self._with_classes(analysis)
            if self._concepts:
                scene = self.with_concepts(analysis._replace(scene=scene))
        assert scene.extraction
        return scene.replace(extraction=scene.extraction.with_setting("own_words", self.identity))

    @cached_property
    def _with_classes(self) -> "OwnClasses":
        from img2kg.vision.naming.own import OwnClasses

        return OwnClasses(self._classes, self._vectors(self._classes))

    @cached_property
    def with_concepts(self) -> "OwnConcepts":
        from img2kg.vision.naming.own import OwnConcepts

        return OwnConcepts(self._concepts, self._vectors(self._concepts))

    def _vectors(self, entries: Sequence[PromptedTerm]) -> "Tensor":
        prompts = [prompt for entry in entries for prompt in entry.prompts]
        return prompt_vectors(prompts, lasting=self._lasting)


def own_words(ontology: Ontology, terms: Sequence[str], *, lasting: bool) -> OwnWords | None:
    """What the user added, if a model may assert any of it."""
    if not ontology.additions and not terms:
        return None
    concepts, classes = own_concepts(ontology, terms), own_classes(ontology)
    return OwnWords(concepts, classes, lasting=lasting) if concepts or classes else None


def prompt_vectors(prompts: Sequence[str], *, lasting: bool = True) -> "Tensor":
    """SigLIP's vectors [N, 768], at fp16's precision. Each is kept as soon as it is made."""
    import numpy as np
    import torch

    from img2kg.vision.encoders.siglip import WIDTH
    from img2kg.vision.encoders.siglip_text import embed_captions

    keys = {p: hashlib.sha256(ascii((hub.SIGLIP, p.lower())).encode()).digest() for p in prompts}
    with closing(result_store(lasting=lasting)) as store:
        known = {prompt: store.get(key) for prompt, key in keys.items()}
        missing = [prompt for prompt, vector in known.items() if vector is None]
        for start in track(range(0, len(missing), _AT_ONCE), "Reading words", "batches"):
            batch = missing[start : start + _AT_ONCE]
            for prompt, vector in zip(batch, embed_captions(batch).half(), strict=True):
                known[prompt] = value = vector.numpy().tobytes()
                store.put(keys[prompt], value)
    flat = np.frombuffer(b"".join(known[prompt] or b"" for prompt in prompts), np.float16)
    return torch.from_numpy(flat.astype(np.float32)).view(len(prompts), WIDTH)

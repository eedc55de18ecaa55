"""The kg:record of a photo, an extraction or an ontology: what its triples were written from.

Writing a record's triples again gives exactly those that are ours, whatever else users have said
about the same nodes. Stores keep these records for years, so their form must not change.
"""

import json
from dataclasses import asdict
from typing import Any, cast

import pyoxigraph as ox

from img2kg.knowledge.ontology import Ontology
from img2kg.knowledge.photos import Photo
from img2kg.knowledge.terms import printable
from img2kg.scene import Box, Extraction, Metadata, Model, Relation, Scene, SceneObject


def photo_record(photo: Photo, extraction_id: str | None, ontology_id: str | None) -> str:
    scene, facts = photo.scene, photo.facts
    fields: dict[str, Any] = {"name": scene.name}
    if facts is not None:
        fields |= {"sha256": scene.sha256, "width": scene.width, "height": scene.height}
        fields |= asdict(scene.metadata)
        fields |= {
            "extraction": extraction_id,
            "ontology": ontology_id,
            "objects": [[t.label, *t.box, t.score] for t in facts.things],
            "relations": [[c.subject, c.wording, c.object, c.score] for c in facts.claims],
        }
    return _json({key: value for key, value in fields.items() if value is not None})


def read_photo_record(record: str) -> tuple[Scene, str | None, bool]:
    """The scene, its extraction's id, and whether this is only a further name of the photo."""
    fields = json.loads(record)
    is_copy = "objects" not in fields
    extraction_id = fields.pop("extraction", None)
    fields.pop("ontology", None)
    scene = Scene(
        objects=tuple(SceneObject(o[0], Box(*o[1:5]), o[5]) for o in fields.pop("objects", ())),
        relations=tuple(Relation(*r) for r in fields.pop("relations", ())),
        **{key: fields.pop(key, None) for key in ("name", "sha256", "width", "height")},
        metadata=Metadata(**fields),
    )
    return scene, extraction_id, is_copy


def ontology_of_record(record: str) -> str | None:
    """The id of the user's ontology under which a photo was written, if there was one."""
    return cast(str | None, json.loads(record).get("ontology"))


def ontology_record(ontology: Ontology) -> str:
    return _json({"triples": "".join(f"{triple} .\n" for triple in ontology.additions)})


def read_ontology_record(record: str) -> Ontology:
    quads = ox.parse(json.loads(record)["triples"], ox.RdfFormat.N_TRIPLES)
    return Ontology(quad.triple for quad in quads)


def extraction_record(extraction: Extraction) -> str:
    return _json(asdict(extraction))


def read_extraction_record(record: str) -> Extraction:
    fields = json.loads(record)
    return Extraction(
        fields["version"],
        tuple(Model(*model) for model in fields["models"]),
        tuple((name, value) for name, value in fields["settings"]),
    )


def _json(fields: dict[str, Any]) -> str:
    def dumped(ascii_only: bool) -> str:
        return json.dumps(fields, ensure_ascii=ascii_only, separators=(",", ":"), default=_number)

    readable = dumped(ascii_only=False)
    return readable if printable(readable) == readable else dumped(ascii_only=True)


def _number(value: Any) -> Any:
    return value.item()  # a NumPy scalar

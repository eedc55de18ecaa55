"""The viewer's routes, and the checks that keep other web pages out."""

import base64
import gc
import threading
from functools import lru_cache
from pathlib import Path
from typing import Any

import pyoxigraph as ox
from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException

from img2kg.errors import Img2kgError
from img2kg.files import StrPath
from img2kg.knowledge.answer import Answer
from img2kg.knowledge.logic import formula
from img2kg.knowledge.sparql import gives_triples
from img2kg.knowledge.terms import predicate_of
from img2kg.knowledge.worker import TooSlow
from img2kg.viewer.collection import Collection, is_other_content

PAGE = 48
MOST_ROWS = 100_000
# The media types of a query's answer, the default first.
_ROW_TYPES = ["application/sparql-results+json", "application/sparql-results+xml", "text/csv"]
_RDF_TYPES = ["text/turtle", "application/n-triples", "application/rdf+xml", "application/ld+json"]
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_query_slots = threading.Semaphore(2)


def viewer_app(
    graph: StrPath,
    photos: StrPath | None = None,
    *,
    relations: StrPath | None = None,
    timeout: float = 10,
) -> Flask:
    """The page and its SPARQL endpoint, for a server on loopback. A changed graph is read again.

    `relations` is the model that "Why?" uses, and `timeout` the seconds that a query may take.
    """
    app, file = Flask(__name__), Path(graph).absolute()
    app.config.update(TRUSTED_HOSTS=["127.0.0.1", "localhost"], MAX_CONTENT_LENGTH=400_000)
    loading, explaining = threading.Lock(), threading.Lock()

    @lru_cache(1)
    def snapshot(_: int) -> Collection:
        gc.unfreeze()
        loaded = Collection(file, photos)
        gc.freeze()  # or each search would pay for sweeps over millions of lasting objects
        return loaded

    def collection() -> Collection:
        with loading:
            return snapshot(file.exists() and file.stat().st_mtime_ns)

    def asked_photo() -> str:
        return collection().photo_of(request.args["iri"]) or abort(404, "No such photo")

    collection()

    @app.before_request
    def keep_other_sites_out() -> None:
        own = request.host_url.rstrip("/")
        elsewhere = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
        if request.headers.get("Origin", own) != own or (elsewhere and request.path != "/"):
            abort(403, "The viewer answers only its own page")

    @app.after_request
    def with_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(Img2kgError)
    @app.errorhandler(HTTPException)
    def as_text(error: Img2kgError | HTTPException) -> Response:
        if isinstance(error, HTTPException):
            return Response(error.description, error.code, mimetype="text/plain")
        status = 503 if isinstance(error, TooSlow) else 400
        return Response(str(error), status, mimetype="text/plain")

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/api/summary")
    def summary() -> dict[str, Any]:
        return collection().summary

    @app.get("/api/search")
    def search() -> dict[str, Any]:
        found = collection().finder.find(
            request.args.get("q", "").strip() or "true",
            min_confidence=request.args.get("floor", 0.0, float),
            limit=PAGE,
            offset=PAGE * request.args.get("page", 0, int),
        )
        cards = [{"iri": m.photo, "name": m.name, "evidence": m.evidence} for m in found]
        pages = -(-found.total // PAGE)
        about = {"total": found.total, "formula": found.formula, "notes": found.notes}
        return about | {"pages": pages, "photos": cards}

    @app.get("/api/photo")
    def photo() -> dict[str, Any]:
        iri = asked_photo()
        scene = collection().scene(iri)
        shown = scene.above(request.args.get("floor", 0.0, float))
        numbers = [scene.objects.index(thing) for thing in shown.objects]
        facts = [
            fact.replace(subject=numbers[fact.subject], object=numbers[fact.object])
            for fact in shown.relations
        ]
        ontology = collection().finder.ontology
        return {
            "iri": iri,
            "name": scene.name,
            "size": scene.width and scene.height and [scene.width, scene.height],
            "missing": scene.image is None,
            "changed": is_other_content(scene),
            "objects": [{"number": n, **scene.objects[n].summary()} for n in numbers],
            "facts": [
                {
                    "number": scene.relations.index(fact),
                    **fact.summary(),
                    "predicate": predicate_of(ontology.relations[fact.predicate]),
                }
                for fact in facts
            ],
            "concepts": [claim.summary() for claim in shown.concepts],
            "formula": formula(shown, ontology=ontology),
        }

    @app.get("/api/why")
    def why() -> dict[str, Any]:
        from img2kg.diagnostics.explaining import explain_fact
        from img2kg.diagnostics.explanation_figure import heatmap_png

        scene, number = collection().scene(asked_photo()), request.args.get("fact", -1, int)
        if scene.image is None or not 0 <= number < len(scene.relations):
            abort(404, "The photo or the fact is missing")
        if scene.extraction is None:
            abort(400, "No model made this claim")
        terms = collection().finder.ontology.relations
        facts = tuple(
            f.replace(predicate=predicate_of(terms[f.predicate])) for f in scene.relations
        )
        worded = scene.replace(relations=facts)  # as the model names them
        with explaining:
            found = explain_fact(scene.image, worded, facts[number], relations=relations)
        picture = base64.b64encode(heatmap_png(found)).decode()
        return {"findings": found.findings(), "picture": f"data:image/png;base64,{picture}"}

    @app.get("/picture")
    def picture() -> Response:
        iri, shown = asked_photo(), collection()
        jpeg = shown.picture(iri, 1600) if "large" in request.args else shown.thumbnail(iri)
        if jpeg is None:
            return app.send_static_file("missing.svg")
        return Response(jpeg, mimetype="image/jpeg", headers={"Cache-Control": "max-age=60"})

    @app.route("/sparql", methods=["GET", "POST"])
    def endpoint() -> Response:
        if "update" in request.values or request.mimetype == "application/sparql-update":
            abort(403, "This endpoint is read-only")
        direct = request.mimetype == "application/sparql-query"
        queries = [request.get_data(as_text=True)] if direct else request.values.getlist("query")
        if len(queries) != 1:
            abort(400, "Send one query, as the SPARQL 1.1 Protocol describes")
        dataset = {
            "default_graph": request.values.getlist("default-graph-uri"),
            "named_graphs": request.values.getlist("named-graph-uri"),
        }
        offered = _RDF_TYPES if gives_triples(queries[0]) else _ROW_TYPES
        kind = request.accept_mimetypes.best_match(offered, offered[0])
        source = collection().source
        with _query_slots:
            answer = source.query(queries[0], dataset, timeout=timeout, most_rows=MOST_ROWS)
        return Response(_serialised(answer, kind), mimetype=kind)

    return app


def _serialised(found: Answer, media_type: str) -> bytes:
    if found.triples is not None:
        return ox.serialize(found.triples, format=ox.RdfFormat.from_media_type(media_type)) or b""
    if media_type == "text/csv":
        return found.to_csv().encode()
    results = ox.parse_query_results(found.to_json(), ox.QueryResultsFormat.JSON)
    return results.serialize(format=ox.QueryResultsFormat.from_media_type(media_type)) or b""

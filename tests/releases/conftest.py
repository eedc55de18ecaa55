"""The stores, and the ways of writing graphs, that tests/knowledge has."""

from knowledge.conftest import (  # noqa: F401
    later_ontology,
    oxigraph,
    quick_retries,
    store,
    virtuoso,
    written,
)

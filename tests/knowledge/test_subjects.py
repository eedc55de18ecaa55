"""Files of the user's own subject terms, and the concepts that they add to the ontology."""

import pytest
import rdflib
from knowledge.samples import DOCK, THESAURUS

import img2kg
from img2kg import Img2kgError
from img2kg.knowledge.ontology import builtin
from img2kg.knowledge.subjects import read_subjects

TERMS = ("dry dock", "Café", "Paris, France", "C# class")
CLEAN = "".join(f"{term}\n" for term in TERMS)


def saved(folder, content, name="terms.txt"):
    (path := folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", " \t\n\n").replace(" ", "\xa0").replace("é", "e\u0301\u200b"),
        CLEAN.replace("Paris, France", '"Paris, France"'),
        f"# Our terms\n{CLEAN}  # again\nDry-Dock\ncafé\n",
    ],
)
def test_a_list_reads_the_same_however_it_was_saved(tmp_path, content):
    assert read_subjects(saved(tmp_path, content)) == (TERMS, ())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no terms"),
        ("# none yet\n\n", "has no terms"),
        ("beach\n" + "x" * 201, "line 2: .* limit of 200"),
        ("beach\n\nro\x1bad", "line 3: .* control character U.001B"),
        ("beach\n---", "line 2: '---' has no letter or digit"),
        ("beach\nroad\t12", "line 2: it has several columns"),
        ("term,id\nbeach,1\n", "line 1: it has several columns"),
        ("term;id\nbeach;1\n", "line 1: it has several columns"),
        ('beach\n""\n"dry\ndock"\n', "line 3: a quote is not closed"),
        (THESAURUS, "line 1: this looks like RDF"),
        ("beach\r\ncafé\r\n".encode("cp1252"), "line 2: not UTF-8"),
        ("\n".join(f"term {n}" for n in range(5001)), "line 5001: more than 5,000 terms"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_bad_list_names_its_line(tmp_path, content, message):
    with pytest.raises(Img2kgError, match=rf"terms\.txt,? {message}"):
        read_subjects(saved(tmp_path, content))


def test_any_unquoted_comma_parts_the_columns_of_a_csv_file(tmp_path):
    with pytest.raises(Img2kgError, match="line 3: it has several columns"):
        read_subjects(saved(tmp_path, CLEAN, "terms.csv"))


def test_a_missing_file_is_named(tmp_path):
    for name in "none.txt", "none.ttl":
        with pytest.raises(Img2kgError, match=name):
            read_subjects(tmp_path / name)


def test_skos_joins_the_built_in_concepts(tmp_path):
    subjects = read_subjects(saved(tmp_path, THESAURUS, "a.ttl"), saved(tmp_path, CLEAN))
    assert subjects.terms == TERMS
    assert not [t for t in subjects.skos if t.predicate.value.endswith(("scopeNote", "narrower"))]
    ontology = builtin().extended(subjects.skos)
    seafaring, dock = ontology.own_concepts
    assert list(ontology.concepts.values()) == [*builtin().concepts.values(), seafaring, dock]
    assert (seafaring.label, dock.iri) == ("seafaring", DOCK.iri)
    assert ontology.concept_for("Graving Docks") == dock
    assert {term.label for term in ontology.broader(dock)} == {"seafaring", "outdoors"}
    assert (ontology.facet(dock), ontology.facet(seafaring)) == ("places", None)
    assert ontology.annotations(dock, "kg:prompt") == ["a ship out of the water"]


@pytest.mark.parametrize(("name", "syntax"), [("a.rdf", "xml"), ("a.jsonld", "json-ld")])
def test_skos_in_other_syntaxes(tmp_path, name, syntax):
    other = saved(tmp_path, rdflib.Graph().parse(data=THESAURUS).serialize(format=syntax), name)
    turtle = saved(tmp_path, THESAURUS, "a.ttl")
    assert set(read_subjects(other).skos) == set(read_subjects(turtle).skos)


def test_an_ontology_file_may_hold_concepts(tmp_path):
    path = saved(tmp_path, THESAURUS + "ex:c2 a skos:Concept .", "a.ttl")
    ontology = img2kg.load_ontology(path)
    seafaring, dock = ontology.own_concepts
    assert seafaring in ontology.broader(dock)


def test_a_link_out_of_an_excerpt_is_left_out_aloud(tmp_path, caplog):
    subjects = read_subjects(saved(tmp_path, THESAURUS + "ex:c1 skos:broader ex:top .", "a.ttl"))
    assert "top" not in str(subjects)
    assert "broader concepts that it does not describe: 1" in caplog.text


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("ex:c3 a skos:Concept .", "line 9: <.*c3> has no label"),
        ("ex:c1 skos:broader ex:c2 .", "line [57]: <.*> is broader than itself"),
        ("con:Outdoors skos:broader con:Beach .", "line 9: con:Outdoors is broader than itself"),
        ("ex:c1 skos:broader con:Baech .", "con:Baech is not one of img2kg's concepts"),
        ('ex:c1 skos:broader "sea" .', "line 5: .* needs an IRI"),
        ('ex:c3 skos:prefLabel "?" .', "line 9: .* has no letter or digit"),
        ("[] a skos:Concept .", "is a blank node"),
        ("ex:c3 skos:prefLabel sea .", "line 9: "),
        ("".join(f'ex:t{n} skos:prefLabel "t{n}" .' for n in range(5000)), "more than 5,000"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_skos_names_the_concept(tmp_path, more, message):
    with pytest.raises(Img2kgError, match=rf"a\.ttl.*{message}"):
        read_subjects(saved(tmp_path, THESAURUS + more, "a.ttl"))


def test_rdf_with_no_concept_is_refused(tmp_path):
    for content in "", "<urn:a> a <http://www.w3.org/2002/07/owl#Class> .":
        with pytest.raises(Img2kgError, match="has no skos:Concept"):
            read_subjects(saved(tmp_path, content, "a.ttl"))


def test_a_hierarchy_past_the_limit_is_refused_at_once(tmp_path):
    step = 'ex:t{0} skos:prefLabel "t{0}" ; skos:narrower ex:t{1} .'.format
    path = saved(tmp_path, THESAURUS + "".join(step(n, n + 1) for n in range(300)), "a.ttl")
    with pytest.raises(Img2kgError, match="entails over 200 terms"):
        builtin().extended(read_subjects(path).skos)

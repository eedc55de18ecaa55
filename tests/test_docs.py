"""The docs against the product."""

import os
import re
import shlex
import subprocess
import sys
from collections import Counter
from pathlib import Path

import click
import pytest
from support import PHOTOS, ROOT, succeeds

import img2kg
from img2kg.cli import main
from img2kg.knowledge.ontology import relation_names
from img2kg.vision import modelfile
from img2kg.vision.configs import RelationConfig
from img2kg.vision.settings import RELATIONS

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "examples/README.md"]
README = (ROOT / "README.md").read_text("utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_commands_have_their_options(page):
    text = page.read_text("utf-8")
    for target, _, anchor in (t.partition("#") for t in re.findall(r"\]\((?!http)(.*?)\)", text)):
        linked = page.parent / (target or page.name)
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
    for line in re.findall(r"^    img2kg (.*)", text, re.M):
        command, words = main, shlex.split(line.rstrip("\\"), comments=True)
        while isinstance(command, click.Group) and words:
            command = command.get_command(click.Context(command), words.pop(0))
        known = {name for option in command.params for name in option.opts}
        assert {word for word in words if re.match("--?[a-z]", word)} <= known, line


def test_the_readme_lists_every_page():
    assert all(f"(docs/{page.name})" in README for page in ROOT.glob("docs/*.md"))


def test_the_readmes_query_has_the_answer_shown(tmp_path):
    succeeds("extract", PHOTOS, "-o", graph := tmp_path / "graph.ttl")
    query, answer = re.search(r"\$ img2kg query graph.ttl '(.*?)'\n(.*?)```", README, re.S).groups()
    assert succeeds("query", graph, query).stdout == answer


def test_every_relation_is_defined_in_the_docs_and_can_be_asserted():
    page = (ROOT / "docs/ontology.md").read_text("utf-8")
    assert all(f"`{name}`" in page for name in relation_names())
    thresholds = modelfile.read_config(RELATIONS, RelationConfig).thresholds
    assert set(thresholds) == relation_names() - {"leftOf", "rightOf"}


def test_every_public_name_exists():
    assert all(getattr(img2kg, name) for name in img2kg.__all__)


def test_help_and_completion_import_nothing_heavy():
    command = [Path(sys.executable).with_name("img2kg")]
    timed = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    completing = {
        "_IMG2KG_COMPLETE": "bash_complete",
        "COMP_WORDS": "img2kg train d",
        "COMP_CWORD": "2",
    }
    for words, env, expected in (["--help"], {}, "extract"), ([], completing, "plain,detector"):
        done = subprocess.run(command + words, env=timed | env, capture_output=True, text=True)
        assert expected in done.stdout
        assert not re.search(r"\| +(torch|numpy|PIL|pyoxigraph)$", done.stderr, re.M)


def test_the_architecture_page_names_real_files():
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    named = re.findall(r"`([\w/]+(?:\.pyi?|\.ttl|/))`", page)
    assert len(named) > 20
    for name in named:
        assert any((ROOT / "img2kg").rglob(name.rstrip("/"))) or (ROOT / name).exists(), name
    assert all(f"`{folder.name}/" in page for folder in ROOT.glob("img2kg/[a-z]*/"))


def test_no_two_types_share_a_name():
    sources = (path.read_text("utf-8") for path in ROOT.glob("img2kg/**/*.py"))
    pattern = r"^(?:class ([A-Z]\w+)|(?:type )?([A-Z]\w*[a-z]\w*) = )"
    names = Counter(a or b for text in sources for a, b in re.findall(pattern, text, re.M))
    assert [name for name, count in names.items() if count > 1] == []

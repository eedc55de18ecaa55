"""The page, in Chromium."""

import re

import pytest
from playwright.sync_api import expect, sync_playwright
from support import needs
from viewer.conftest import MARKUP


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=needs("chromium", "chromium"))


@pytest.fixture
def page(browser, site):
    """Any script error, dialog or request to another address fails the test."""
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog))
    page.on("request", lambda asked: asked.url.startswith(site) or faults.append(asked.url))
    page.goto(site)
    expect.set_options(timeout=60_000)
    expect(page.locator("#count")).to_have_text("73 photos")
    yield page
    page.close()
    assert not faults


def search(page, words):
    page.fill("#q", words)
    page.press("#q", "Enter")


def test_searching_counts_and_pages(page):
    search(page, "people riding horses")
    expect(page.locator("#cards b")).to_have_text(["ride.jpg", "ranch.jpg"])
    page.locator("#floor").fill("0.8")
    expect(page.locator("#cards b")).to_have_text(["ride.jpg"])
    page.get_by_role("link", name="zebra 60").click()
    expect(page.locator("#cards li")).to_have_count(48)
    page.get_by_role("link", name="Next").click()
    expect(page.locator("#cards li")).to_have_count(12)
    page.get_by_role("link", name="sits on 1").click()
    expect(page.locator("#cards b")).to_have_text(["nap.jpg"])
    search(page, "hosre")
    expect(page.get_by_role("alert")).to_contain_text("horse")


def test_concepts_are_found_and_listed_as_text(page):
    search(page, "hat")
    expect(page.locator("#cards li")).to_have_count(2)
    page.get_by_role("link", name="hat 1", exact=True).click()
    expect(page.locator("#cards li")).to_have_count(1)
    page.locator("#cards a").click()
    expect(page.locator("#concepts li")).to_have_text(["beach 0.90", f"{MARKUP} 0.50"])


def test_pointing_at_a_fact_lights_its_two_boxes(page):
    search(page, "dog beside horse")
    page.get_by_role("link", name="ride.jpg").click()
    expect(page.locator("#formula")).to_contain_text("Rides(x,y)")
    expect(page.locator("#notice")).to_contain_text("not the one that the graph describes")
    page.locator("#facts li", has_text="dog beside horse").hover()
    expect(page.locator(".box.lit")).to_have_text(["dog · 0.70", "horse · 0.98"])
    page.locator("#floor").fill("0.8")
    expect(page.locator(".box")).to_have_count(2)
    expect(page.locator("#graph .edge")).to_have_text(["rides"])


def test_from_search_to_heatmap_by_keyboard(page):
    page.keyboard.press("/")
    page.keyboard.type("spoon\n")
    expect(page.locator("#cards b")).to_have_text(["coffee.jpg"])
    for key in "Tab", "Tab", "Enter":
        page.keyboard.press(key)
    expect(page.locator("#name")).to_be_focused()
    page.keyboard.press("Tab")
    expect(page.locator(".box.lit")).to_have_count(2)
    page.keyboard.press("Enter")
    expect(page.locator("#why img")).to_be_visible()
    expect(page.locator("#why")).to_contain_text("It rests on")
    page.keyboard.press("Escape")
    page.keyboard.press("Escape")
    expect(page.locator("#gallery")).to_be_visible()


def test_every_example_query_answers(page):
    page.get_by_role("link", name="SPARQL").click()
    for number in reversed(range(page.locator("#examples option").count())):
        page.select_option("#examples", index=number)
        page.press("#query", "Control+Enter")
        expect(page.locator("#rows")).to_have_text(re.compile(r"^[1-9]\d* rows?$"))
    page.locator("#answer a img").first.click()
    expect(page.locator("#facts li").first).to_be_visible()


def test_names_and_labels_are_text(page):
    page.locator("#classes a", has_text="onerror").click()
    page.locator("#cards a", has_text=MARKUP).click()
    expect(page.locator("#name")).to_have_text(f"{MARKUP}.jpg")
    expect(page.locator("#facts b").first).to_have_text(MARKUP)
    assert page.locator("img[src=x]").count() == 0

"""The HTML page, as a local file in Debian's headless Chromium with no network."""

import shutil

import pytest
import ridgeline as rl
from playwright.sync_api import sync_playwright
from small_models import model
from viewed_models import HOSTILE, HOSTILE_NAMES, UNPRINTABLE_NAMES, chain, layered, llama

OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium")
    assert executable, "these tests need Chromium; `make test` installs it"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=OFFLINE)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report's page. It must log no error, and ask for nothing but itself."""
    page = browser.new_page(offline=True)
    file = tmp_path / "report.html"
    problems = []
    page.on("pageerror", problems.append)
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: request.url == file.as_uri() or problems.append(request.url))

    def opened(report):
        report.save_html(file)
        page.goto(file.as_uri())
        return page

    yield opened
    page.close()
    assert problems == []


def column(page, title):
    place = page.locator("#steps thead tr > *").all_text_contents().index(title) + 1
    cells = page.locator(f"#steps tbody td:nth-child({place})")
    return cells.evaluate_all(
        "cells => cells.map(cell => (cell.querySelector('button')?.firstChild ?? cell).textContent)"
    )


def sort_by(page, title):
    page.locator("#steps thead").get_by_role("button", name=title).press("Enter")


def test_the_page_says_what_the_terminal_says(show):
    report = rl.explain(layered(3), dims={"batch": 64}, measure=True)
    page = show(report)
    verdict = page.text_content("#verdict").translate({0xB5: "u", 0xD7: "x", 0xA0: " "})
    assert verdict in report.to_text()
    assert page.locator("#roofline .dot").count() == page.locator("#breakdown li").count() == 3
    assert page.locator("#memory .outline").count() == 1
    assert len(column(page, "Measured")) == 3


def test_a_step_at_its_floor_lies_on_the_roof(show):
    source = chain(["small", "large"], [8, 2048, 2048])
    page = show(rl.explain(source, device="h100-sxm", dims={"batch": 4096}))
    on_its_roof = """dot => {
      const roof = document.querySelector(`#roofline .roof.${dot.classList[1]}:not(.unused)`);
      return roof.isPointInStroke(new DOMPoint(dot.cx.baseVal.value, dot.cy.baseVal.value));
    }"""
    for bound in ("memory", "compute"):
        assert page.locator(f"#roofline .dot.{bound}").evaluate(on_its_roof)


def test_sorting_is_by_value_and_works_from_the_keyboard(show):
    page = show(rl.explain(chain(["n10", "n9", "n100"], [5, 90, 50, 20]), dims={"batch": 1}))
    sort_by(page, "Work")
    assert column(page, "Work") == ["9.00 kFLOP", "2.00 kFLOP", "900 FLOP"]
    page.keyboard.press("Enter")
    assert column(page, "Work") == ["900 FLOP", "2.00 kFLOP", "9.00 kFLOP"]
    assert page.text_content("[aria-sort=ascending]:has(button)") == "Work"
    sort_by(page, "Nodes")
    assert column(page, "Nodes") == ["n9", "n10", "n100"]
    sort_by(page, "Step")
    assert column(page, "Nodes") == ["n10", "n9", "n100"]


def test_thousands_of_steps_are_folded_paged_and_filtered(show):
    page = show(rl.explain(layered(1500)))
    assert sorted(column(page, "Count")) == ["1", "1500", "1500"]
    page.uncheck("#fold")
    assert page.text_content("#shown") == "100 of 3,001 rows"
    assert page.locator("*").count() < 3000
    sort_by(page, "Step")
    sort_by(page, "Step")
    assert column(page, "Nodes")[0] == "/net/head/MatMul"
    page.click("#more")
    assert len(column(page, "Step")) == 500
    page.fill("#filter", "LAYER.1234/")
    assert column(page, "Step") == ["2469", "2468"]


def test_hostile_names_stay_text(show, tmp_path):
    path = tmp_path / "<b>&lt;.onnx"
    path.write_bytes(HOSTILE)
    page = show(rl.explain(path))
    sort_by(page, "Step")
    names = [*HOSTILE_NAMES, *UNPRINTABLE_NAMES.values()]
    assert [name.get_attribute("title") for name in page.locator("td button").all()] == names
    assert column(page, "Nodes")[2].startswith("<!--<script>")
    page.locator("#steps tbody button").nth(1).click()
    assert names[1] in page.text_content(".details")
    page.locator("#roofline .dot").last.dispatch_event("pointermove")
    assert page.locator("#tip div").first.text_content() in names
    assert page.text_content("h1") == path.name
    assert page.locator("img, b").count() == 0 and page.locator("script").count() == 2
    assert page.evaluate("window.broken") is None


def test_a_comparison_shows_each_devices_report(show, tmp_path):
    config = llama(tmp_path)
    page = show(rl.Comparison(rl.explain(config, device=name) for name in ("t4", "h100-sxm")))
    assert page.text_content("#verdict").startswith("Fits on h100-sxm")
    page.get_by_role("button", name="t4").click()
    assert page.text_content("#verdict").startswith("Does not fit on t4")
    assert "320 GB/s" in page.text_content("#roofline svg")
    assert "too much" in page.text_content("#memory .legend")


def test_a_narrow_window_scrolls_only_inside_tables(show):
    page = show(rl.Comparison(rl.explain(HOSTILE, device=name) for name in ("cpu", "b200")))
    page.set_viewport_size({"width": 340, "height": 700})
    page.wait_for_function(
        "() => document.querySelector('#roofline svg').viewBox.baseVal.width < 340"
    )
    assert page.evaluate("document.documentElement.scrollWidth") == 340


def luminance(colour):
    channels = [int(part) / 255 for part in colour[4:-1].split(",")]
    linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def test_text_has_contrast_in_light_and_dark(show):
    page = show(rl.explain(layered(1)))
    colour_of = """name => {
      document.body.style.outlineColor = `var(--${name})`;
      return getComputedStyle(document.body).outlineColor;
    }"""
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        card = luminance(page.evaluate(colour_of, "card"))
        assert (card > 0.5) == (scheme == "light")
        for name in ("ink", "quiet", "compute", "memory", "alarm"):
            low, high = sorted([card, luminance(page.evaluate(colour_of, name))])
            assert (high + 0.05) / (low + 0.05) >= 4.5, (scheme, name)


@pytest.mark.parametrize(
    ("graph", "size"),
    [
        ("g (float[n] x) => (float[n] x) {}", 1),
        ("g (float[n, 2] x) => (float[2, n] y) { y = Transpose(x) }", 3),
        ("g (float[n] x) => (float[n] y) { y = Neg(x) }", 0),
    ],
    ids=["no steps", "no FLOPs", "no elements"],
)
def test_a_plan_without_work_draws_no_nonsense(show, graph, size):
    page = show(rl.explain(model(graph), dims={"n": size}))
    assert page.text_content("#verdict").startswith("Fits")
    assert not [
        word for word in ("NaN", "Infinity", "undefined") if word in page.inner_html("main")
    ]

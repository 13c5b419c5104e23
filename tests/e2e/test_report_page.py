"""The page of p2b-report, worked in Chromium as a user would."""
from pathlib import Path

import pytest
from benchmarks.browser import Browser

import explaining
from converting import REPORT
from harness import run

HOSTILE = "</script><img src=x onerror=document.body.remove()>\x1b[2J"
FUNCTIONS = "[aria-label^=Functions]"


@pytest.fixture
def case(tmp_path_factory):
    return explaining.explained(tmp_path_factory.getbasetemp() / "explained")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("browser"))
    yield browser
    browser.close()


@pytest.fixture
def open_page(browser):
    """Afterwards it checks that the page threw nothing, loaded nothing and parsed no name."""
    def write_and_open(*arguments):
        run(REPORT, "--html=page.html", *arguments)
        browser.open(Path("page.html"))
        return browser

    yield write_and_open
    assert not browser.seen("Runtime.exceptionThrown") and not browser.texts("img")
    assert len(browser.seen("Network.requestWillBeSent")) == 1


def test_the_overview_with_a_hostile_name(recorded, open_page):
    run("objcopy", "--redefine-sym", f"main={HOSTILE}", recorded.app, "app")
    assert "\x1b" not in run(REPORT, recorded.data, "--binary=app", "--function=<").stdout
    page = open_page(recorded.data, "--binary=app")
    assert page.evaluate("""[...document.querySelectorAll("canvas")].flatMap(canvas =>
        [...canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data])
        .filter((value, index) => index % 4 === 3 && value).length""") > 3
    assert set(page.texts("[aria-label='Hottest branches'] td:nth-child(2)")) == {"\u2013"}
    by_share = page.texts(f"{FUNCTIONS} a")
    for reverse in (False, True):
        page.click(f"{FUNCTIONS} button", "Function")
        assert page.texts(f"{FUNCTIONS} a") == sorted(by_share, reverse=reverse)
    page.click(f"{FUNCTIONS} a", "</script>")
    assert page.texts("h1") == [HOSTILE.replace("\x1b", "\\x1b")]


def test_from_a_search_to_the_code_and_across_binaries(case, open_page):
    page = open_page(case.before)
    page.search("no such thing")
    assert page.texts("h2") == ["No function with counts has that name"]
    page.search("GOT thr")
    assert page.texts("td a") == ["through_got"]
    page.click("td a")
    page.click("[aria-label=Callers] a", "step")
    step = explaining.function("step", case.before)
    assert page.texts(".odds") == [f"taken {100 * insn['probability']:.1f}%" for insn
                                   in explaining.instructions(step) if "probability" in insn]

    page.click(".jump", "jnz")
    [jump] = [insn for insn in explaining.instructions(step) if insn["text"].startswith("jnz")]
    assert page.texts(".instruction.marked .place") == [jump["target"][2:]]
    page.click(".fold")
    assert page.texts(".instruction .text") == [
        insn["text"] for insn in explaining.instructions(step)]
    assert any("</script><img src=x>" in line for line in page.texts(".has-code"))

    page.click("[aria-label=Callees] a", "through_plt@PLT")
    assert page.texts("h1") == ["through_plt"]
    page.evaluate("new Promise(done => (addEventListener('hashchange', done), history.back()))")
    page.settle()
    assert page.texts("h1") == ["step"]

    page.click("#home")
    page.click("[aria-label='Hottest source lines'] a", "explained.h:4")
    assert "return value * value" in page.texts(".has-code.marked")[0]
    assert any(text.startswith("imul") for text in page.texts(".instruction.marked .text"))


def test_before_and_after_side_by_side(case, open_page):
    page = open_page(*case.both, "--bolt-log", case.log)
    profiles = explaining.report(*case.both)["profiles"]
    before, after = (profile["binaries"][0] for profile in profiles)
    figures = page.texts(".figure strong")
    assert figures[0].startswith(
        f"{before['taken_per_1000']:.1f} \u2192 {after['taken_per_1000']:.1f}-")
    assert figures[2].startswith("1 \u2192 2")
    assert page.texts(f"{FUNCTIONS} a").count("step") == 1
    page.click("[aria-label^='Not profiled'] a", "jumps_blindly")
    assert "failed to post-process indirect branches" in page.texts(".note code")[0]
    page.search("step")
    page.click("td a")
    odds = [float(page.texts(f"[aria-label='Blocks, {side}'] .odds")[0][6:-1])
            for side in ("before", "after")]
    assert odds == pytest.approx([75, 25], abs=1)


def test_an_fdata_with_many_functions(open_page):
    Path("a.fdata").write_text("".join(f"1 f{i} 4 1 f{i + 1} 0 0 {1000 - i}\n" for i in range(200)))
    page = open_page("a.fdata")
    assert len(page.texts(f"{FUNCTIONS} a")) == 60
    page.click(".more")
    assert page.texts(f"{FUNCTIONS} a") == [f"f{i}" for i in range(120)]
    page.search("f199")
    page.click("td a")
    assert page.texts("td a") == ["f198", "f200"]
    assert any("An .fdata has no code" in hint for hint in page.texts(".hint"))

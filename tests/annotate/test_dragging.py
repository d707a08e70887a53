"""What a drag marks and which offsets it saves, in Chromium and in Firefox."""

import shutil
import time

import pytest
from annotating import Reader
from support import marked

pytestmark = pytest.mark.slow
# The middle of the first place where the document shows some characters.
CENTRE = """(wanted) => {
    for (const { firstChild: node } of document.querySelectorAll("#text span")) {
        const at = node?.data.indexOf(wanted) ?? -1;
        if (at < 0) continue;
        const range = new Range();
        range.setStart(node, at);
        range.setEnd(node, at + wanted.length);
        const { x, y, width, height } = range.getClientRects()[0];
        return [Math.round(x + width / 2), Math.round(y + height / 2)];
    }
}"""
ATTACK = '<script>window.ran = 1</script> <img src=x onerror="window.ran = 1"> <b>bold</b>'
# A text, where a drag starts and ends, and the phrase that is saved.
DRAGS = {
    "Very severe turbulence. Passengers were hurt": (".", "severe", "severe turbulence"),
    "Quite severe turbulence.\u2002Passengers were": ("\u2002", "severe", "severe turbulence"),
    "Some turbulence, passengers were hurt": (",", "were", "passengers were"),
    "It broke again :( so sad": (":", "(", None),
    "What ⁉️ really ‼️ now": ("⁉️", "‼️", "⁉️ really ‼️"),
    "Press #️⃣ twice": ("#️⃣", "twice", "#️⃣ twice"),
    "😀 👨‍👩‍👧 🇫🇷 𝒳 then charged twice 👍🏽 today": ("charged", "👍🏽", "charged twice 👍🏽"),
    "Ze\u0301ro cafe\u0301 nai\u0308ve ok": ("cafe\u0301", "nai\u0308ve", "cafe\u0301 nai\u0308ve"),
    "\r\none\r\n\r\ntwo\rthree\r\nfour five": ("four", "two", "two\rthree\r\nfour"),
    "שלום, חויבתי פעמיים abc החודש": ("חויבתי", "abc", "חויבתי פעמיים abc"),
    "مرحبا تَمَّ خصم المبلغ مرتين": ("تَمَّ", "المبلغ", "تَمَّ خصم المبلغ"),
    ATTACK: ("onerror", "bold", 'onerror="window.ran = 1"> <b>bold'),
}


class Chromium:
    def __init__(self, page):
        self.page = page

    def open(self, url):
        Reader(self.page, url)

    def run(self, function, argument=None):
        return self.page.evaluate(function, argument)

    def hold(self, start, end):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=2)

    def release(self):
        self.page.mouse.up()

    def press(self, key):
        self.page.keyboard.press(key)


class Firefox:
    def __init__(self, driver):
        self.driver = driver

    def open(self, url):
        self.driver.get(url)

    def run(self, function, argument=None):
        return self.driver.execute_script(f"return ({function})(arguments[0])", argument)

    def hold(self, start, end):
        actions = self._actions()
        actions.pointer_action.move_to_location(*start).pointer_down().move_to_location(*end)
        actions.perform()

    def release(self):
        actions = self._actions()
        actions.pointer_action.pointer_up()
        actions.perform()

    def press(self, key):
        self.driver.switch_to.active_element.send_keys(key)

    def _actions(self):
        from selenium.webdriver.common.actions.action_builder import ActionBuilder

        return ActionBuilder(self.driver, duration=20)


@pytest.fixture(scope="module")
def firefox():
    webdriver = pytest.importorskip("selenium.webdriver")
    program = shutil.which("firefox") or shutil.which("firefox-esr")
    if not (program and (driver := shutil.which("geckodriver"))):
        pytest.skip("it needs Firefox and geckodriver on PATH")
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("--headless")
    # Firefox's own services have nowhere to go.
    options.set_preference("network.dns.disabled", True)
    with pytest.MonkeyPatch.context() as patch:
        # Given both paths, Selenium never runs its manager, which downloads and sends statistics.
        patch.setenv("SE_OFFLINE", "true")
        patch.setenv("SE_AVOID_STATS", "true")
        with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as started:
            started.set_window_size(1280, 800)
            yield started


@pytest.fixture(params=["chromium", "firefox"])
def browser(request):
    if request.param == "firefox":
        return Firefox(request.getfixturevalue("firefox"))
    return Chromium(request.getfixturevalue("page"))


def until(browser, expression):
    deadline = time.monotonic() + 60
    while not (value := browser.run(f"() => {expression}")):
        assert time.monotonic() < deadline, expression
        time.sleep(0.02)
    return value


def shown(browser):
    until(browser, "document.querySelector('main').ariaBusy === 'false'")
    return browser.run("() => document.getElementById('text').textContent")


def test_a_drag_saves_the_words_that_it_crossed_and_no_others(browser, light):
    server = light(list(DRAGS), labels=["<i>a</i>", "b"])
    browser.open(server.url)
    texts = {text.replace("\r\n", "\n").replace("\r", "\n"): text for text in DRAGS}
    for _ in DRAGS:
        first, last, phrase = DRAGS[texts[shown(browser)]]
        browser.hold(browser.run(CENTRE, first), browser.run(CENTRE, last))
        browser.release()
        markup = "#text :not(span), #labels i, #classes bdi *"
        assert browser.run("(it) => document.querySelectorAll(it).length", markup) == 0
        # An answer with no highlight is taken only after a glance.
        time.sleep(0 if phrase else 0.3)
        browser.press("1")
    until(browser, "!document.getElementById('finished').hidden")
    stored = {each.text: marked(each) for each in server.stored()}
    assert stored == {text: [phrase] if phrase else [] for text, (_, _, phrase) in DRAGS.items()}
    assert browser.run("() => window.ran") is None
    loaded = browser.run("() => performance.getEntriesByType('resource').map((it) => it.name)")
    assert all(url.startswith(server.url) for url in loaded)


def test_a_slip_in_the_blank_below_the_text_marks_nothing(browser, light):
    server = light(["I was charged twice"])
    browser.open(server.url)
    shown(browser)
    x, y = browser.run(CENTRE, "charged")
    browser.hold((x, y + 150), (x + 60, y + 160))
    browser.release()
    browser.press("1")
    until(browser, "!document.getElementById('finished').hidden")
    assert marked(server.stored()[0]) == []


def test_dragging_past_the_edge_scrolls(browser, light):
    text = "First " + "and more\n" * 60 + "last"
    server = light([text])
    browser.open(server.url)
    shown(browser)
    x, y = browser.run(CENTRE, "First")
    edge = browser.run("() => document.querySelector('article').getBoundingClientRect().bottom")
    browser.hold((x, y), (x + 200, round(edge) + 70))
    until(browser, "document.querySelector('#text span:nth-last-child(2)').matches('.selected')")
    browser.release()
    browser.press("1")
    until(browser, "!document.getElementById('finished').hidden")
    assert marked(server.stored()[0]) == [text]

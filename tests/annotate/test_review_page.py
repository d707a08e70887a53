"""A systematic review on the page, in a real browser."""

import random
import re

import pytest
from annotating import Reader
from playwright.sync_api import expect

from marklearn.annotate.advice import Advice
from marklearn.corpus.readers import read_documents

pytestmark = pytest.mark.slow
FINDING = "Aspirin relieved migraine in most patients."
WORDS = [
    "soil",
    "river",
    "harvest",
    "bridge",
    "comet",
    "glacier",
    "turbine",
    "orchard",
    "magnet",
    "sonnet",
    "lagoon",
    "quartz",
]


def search(path, papers, relevant):
    """Write a database's export of the papers with these numbers."""
    records = []
    for number in papers:
        title, abstract = (" ".join(random.Random(number + n).choices(WORDS, k=n)) for n in (7, 30))
        finding = FINDING if number in relevant else ""
        records.append(
            f"TY  - JOUR\nTI  - Study {number} of {title}\nAU  - Author{number}, A.\nPY  - 2020\n"
            f"AB  - {abstract.capitalize()}. {finding}\nDO  - 10.1000/{number}\nER  - \n"
        )
    path.write_text("\n".join(records))
    return path


def paper_of(reader):
    return int(re.match(r"Study (\d+)", reader.text)[1])


def decide(reader):
    expect(reader.page.locator("#text")).to_be_visible()
    paper = paper_of(reader)
    reader.press("1" if FINDING in reader.text else "2")
    return paper


def screen_to_the_signal(reader, server, name):
    """Return the papers that were read. Until the last, the page must not say to stop."""
    read = []
    while (
        not (figures := server.get(f"api/figures?annotator={name}").json())["is_reached"]
        or (figures["mine"]["waiting"])
    ):
        expect(reader.page.locator("#stop")).to_be_hidden()
        read.append(decide(reader))
    expect(reader.page.locator("#stop")).to_contain_text("You can stop")
    return read


def look_up(reader, paper):
    reader.press("l")
    reader.page.get_by_label("Search").fill(f'"Study {paper} of"')
    expect(reader.page.locator("#list")).to_have_attribute("aria-busy", "false")
    return reader.page.locator("#rows .row")


def test_two_blind_reviewers_reach_the_signal_before_and_after_an_update(page, serve, tmp_path):
    relevant = {*range(0, 50, 3), 50, 51, 52, 53, 54, 55}
    first = search(tmp_path / "embase.ris", range(30), relevant)
    second = search(tmp_path / "scopus.ris", range(20, 50), relevant)
    flags = ["--criteria", "Aspirin for migraine", "--recall", 0.8, "--overlap", 1]
    server = serve(first, second, *flags, command="screen")
    ann = Reader(page, f"{server.url}?annotator=ann")
    expect(page.locator("#read")).to_contain_text("0 read of 50")
    by_ann = screen_to_the_signal(ann, server, "ann")
    assert len(by_ann) < 50

    # Bo sees none of Ann's decisions, and opening one of her records gives him a vote of his own.
    bo = Reader(page.context.browser.new_page(), f"{server.url}?annotator=bo")
    expect(bo.page.locator("#waiting")).to_contain_text(f"{len(by_ann)} records")
    expect(bo.page.locator("#found")).to_have_text("0")
    disputed = by_ann[3]
    row = look_up(bo, disputed)
    expect(row).to_contain_text("hidden until you give yours")
    expect(row.locator(".chip")).to_have_count(0)
    row.click()
    expect(bo.page.locator("#text")).to_contain_text(f"Study {disputed} of")
    expect(bo.page.locator("#others, #labels [aria-pressed=true]")).to_be_hidden()
    bo.press("2")
    expect(row.locator(".chip")).to_have_text(["relevant", "irrelevant"])
    bo.page.locator("#list").get_by_role("button", name="Close").click()
    assert {disputed, *screen_to_the_signal(bo, server, "bo")} == set(by_ann)

    expect(page.locator("#unsettled")).to_contain_text("1 conflict to settle")
    ann.press("c")
    expect(page.locator("#comparison")).to_contain_text(re.compile("kappa", re.IGNORECASE))
    page.get_by_role("button", name="Open and settle").click()
    expect(page.locator("#others b")).to_have_text(["relevant", "irrelevant"])
    ann.press("1", "Enter")
    expect(page.locator("#comparison")).to_contain_text("Settled: 1")
    page.locator("#agreement").get_by_role("button", name="Close").click()
    expect(look_up(ann, disputed).locator(".chip")).to_have_count(3)
    page.locator("#list").get_by_role("button", name="Close").click()

    # The update repeats ten papers, and six of its eight new ones are relevant.
    server.kill()
    update = search(tmp_path / "update.ris", range(40, 58), relevant)
    server.command.insert(server.command.index(second) + 1, update)
    server.start()
    expect(page.locator("#read")).to_contain_text("of 58")
    expect(page.locator("#stop")).to_be_hidden()
    claimed = int(re.search(r"At least (\d+)%", page.locator("#bound").inner_text())[1])
    assert claimed <= 100 * len(relevant & set(by_ann)) / len(relevant)
    by_ann += screen_to_the_signal(ann, server, "ann")
    screen_to_the_signal(bo, server, "bo")
    assert len(relevant & set(by_ann)) >= 0.8 * len(relevant)
    expect(bo.page.locator("#found")).to_have_text(str(len(relevant & set(by_ann))))

    ann.press("d")
    expect(page.locator("#deduplicated")).to_contain_text("20 records")
    page.keyboard.press("Escape")
    with page.expect_download() as download:
        ann.press("e")
    download.value.save_as(exported := tmp_path / "exported.ris")
    records = list(read_documents([exported]))
    assert len({each.id for each in records}) == 58
    assert {each.annotator for each in records if each.id == f"10.1000/{by_ann[0]}"} == {
        "ann",
        "bo",
    }

    for name, holds in ("PRISMA diagram", "<svg"), ("Relevant only", FINDING):
        with page.expect_download() as download:
            page.get_by_role("button", name=name).click()
        assert holds in (saved := download.value.path().read_text())
    assert saved.count("TY  - ") == saved.count(FINDING)


def test_a_removed_duplicate_is_listed_beside_its_twin_and_restored(page, serve, tmp_path):
    files = [
        search(tmp_path / name, papers, ()) for name, papers in [("a.ris", [1, 2]), ("b.ris", [2])]
    ]
    reader = Reader(page, serve(*files, command="screen").url)
    expect(page.locator("#read")).to_contain_text("of 2")
    reader.press("d")
    expect(page.locator("#pairs")).to_contain_text(re.compile("Removed.*b.ris.*Kept.*a.ris"))
    expect(page.locator("#pairs").get_by_role("link")).to_have_text(["10.1000/2"] * 2)
    with page.expect_download() as download:
        page.get_by_role("button", name="Export the list").click()
    assert "b.ris" in download.value.path().read_text()
    page.get_by_role("button", name="Restore").click()
    expect(page.locator("#read")).to_contain_text("of 3")


def review_of(light, records):
    server = light(records, labels=["relevant", "irrelevant"], goal="screen", criteria="Aspirin")
    server.advice = Advice(ranking=[*range(1, len(records) + 1)])
    return server


def test_a_skip_that_holds_up_the_signal_is_named_and_led_to(page, light):
    server = review_of(light, [f"Study {number}. {FINDING}" for number in range(4)])
    reader = Reader(page, server.url)
    reader.press("s", "1")
    expect(page.locator("#held")).to_contain_text("The signal waits")
    page.locator("#holding").get_by_role("button", name="Study 0").click()
    expect(page.locator("#text")).to_contain_text("Study 0")
    reader.press("1")
    expect(page.locator("#held")).to_be_hidden()


def test_a_record_that_a_colleague_left_open_is_read_before_the_signal(page, light):
    server = review_of(light, [f"Study {number}. {FINDING}" for number in range(3)])
    server.next("bo")
    reader = Reader(page, f"{server.url}?annotator=ann")
    assert screen_to_the_signal(reader, server, "ann") == [1, 2, 0]


def test_a_reviewer_at_the_end_gets_a_record_that_joins_later(page, light):
    server = review_of(light, [f"Study 0. {FINDING}"])
    ann = Reader(page, f"{server.url}?annotator=ann")
    ann.press("2")
    expect(page.locator("#finished")).to_be_visible()
    server.advice = review_of(light, [f"Study 0. {FINDING}", "Study 1."]).advice
    expect(page.locator("#text")).to_have_text("Study 1.")


def test_the_part_of_a_file_that_was_not_read_is_named(page, light):
    record = {"text": "A typed cover.", "unreadable": "pages 2 to 4 are scans"}
    Reader(page, review_of(light, [record]).url)
    expect(page.locator("#unread")).to_contain_text("pages 2 to 4 are scans")

"""The pages, in Chromium."""

import io
import threading
import zipfile

import pytest
from playwright.sync_api import expect

from mammocast.pacs.address import Pacs
from mammocast.service.erasure import Erasure
from mammocast.service.inbox import study_id
from tests.support.running import free_port, wait_until
from tests.support.service import Listening, Stepped, add_scored_studies, changed, traces

REFRESH = "document.dispatchEvent(new Event('visibilitychange'))"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def context(browser):
    with browser.new_context() as context:
        context.set_default_timeout(60_000)
        yield context


@pytest.fixture
def page(context):
    with context.new_page() as page:
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: dialog.accept())
        yield page
        assert faults == []


@pytest.fixture
def site(tmp_path):
    with Listening(Stepped(tmp_path / "data")) as listening:
        yield listening


@pytest.fixture
def site_with_pacs(tmp_path):
    never_called = Pacs.parse(f"dicom://PACS@127.0.0.1:{free_port()}")
    with Listening(Stepped(tmp_path / "data", pacs=never_called)) as listening:
        yield listening


def sign_in(page, site, path="/", token=None):
    page.goto(site.url + path)
    page.get_by_label("Token").fill(token or site.token)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def row_of(page, text):
    return page.get_by_role("row").filter(has_text=text)


def test_every_study_can_be_found_and_acted_on_and_a_refresh_disturbs_nothing(
    site_with_pacs, page, new_study
):
    patient, site, service = "<img src=x onerror=alert(1)>", site_with_pacs, site_with_pacs.service
    uid, files = new_study(PatientID=patient)
    service.score(files)
    add_scored_studies(service, [{}] * 316)
    sign_in(page, site)
    expect(page.locator("#shown")).to_have_text("1 to 100 of 317")
    page.get_by_role("link", name="Last").click()
    row_of(page, patient).wait_for()
    page.get_by_label("Search").fill("<img")
    expect(page.locator("#shown")).to_have_text("1 to 1 of 1")

    assert page.evaluate("live.scrollWidth <= live.clientWidth")
    button = page.get_by_role("button", name="Score again")
    button.focus()
    page.evaluate("getSelection().selectAllChildren(document.querySelector('td.name'))")
    service.receive(new_study(PatientID="<img too")[1])
    logged = (site.data / "audit.jsonl").read_text()
    page.evaluate(REFRESH)
    expect(page.locator("#shown")).to_have_text("1 to 2 of 2")
    expect(button.last).to_be_focused()
    assert page.evaluate("String(getSelection())") == patient
    assert (site.data / "audit.jsonl").read_text() == logged

    service.database.run("UPDATE results SET delivery = 'sent'")
    page.evaluate(REFRESH)
    page.get_by_role("button", name="Send again").click()
    expect(row_of(page, patient)).to_contain_text("to be sent")
    button.last.click()
    expect(row_of(page, patient)).to_contain_text("waiting")
    service.score()
    row_of(page, patient).get_by_role("link", name="Report").click()
    expect(page.locator("h1")).to_have_text(patient)
    expect(page.locator("#detection .big")).to_contain_text(
        f"{service.worklist.study(uid)['detection_score']:.3f}"
    )
    page.get_by_role("link", name="All exams").click()
    expect(page.get_by_label("Search")).to_have_value("<img")


def test_an_upload_shows_progress_goes_once_and_tells_what_became_of_every_file(site, page, new_study):
    _, files = new_study()
    raw = changed(files[0], SOPInstanceUID="1.8", PresentationIntentType="FOR PROCESSING")
    with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
        for path in (*files, raw):
            archive.write(path, path.name)
        for number in range(30):
            archive.writestr(f"viewer/{number}.dll", "no image")
    zips = {"bad.zip": b"PK", "good.zip": zipped.getvalue()}
    sign_in(page, site)
    chosen = [{"name": name, "mimeType": "application/zip", "buffer": data} for name, data in zips.items()]
    page.get_by_label("DICOM files or zips").set_input_files(chosen)
    with site.service.database.exclusive():  # holds the upload back
        page.get_by_role("button", name="Upload and score").dblclick()
        expect(page.get_by_role("progressbar")).to_have_js_property("value", 1)
    lines = page.locator("#outcome li")
    expect(lines).to_contain_text(
        ["Files queued: 4 of 36.", "bad.zip: the zip is damaged", raw.name, "30 files"]
    )
    assert (lines.count(), (site.data / "audit.jsonl").read_text().count("/api/uploads")) == (4, 1)
    expect(page.locator("#shown")).to_have_text("1 to 1 of 1")


def test_a_conflict_is_resolved_an_image_removed_and_a_patient_erased(site, page, new_study, monkeypatch):
    (uid, files), service = new_study(PatientID="RIGHT/1"), site.service
    strays = [
        changed(path, PatientID="WRONG", SOPInstanceUID=f"1.8.{at}") for at, path in enumerate(files[:2])
    ]
    service.score([*strays, *files])
    sign_in(page, site, "/?show=attention")
    row_of(page, "RIGHT/1 / WRONG").get_by_role("link", name="Resolve").click()
    expect(page.locator("section", has_text="Group 1")).to_contain_text("WRONG · Secret Name")
    page.locator("section", has_text="Group").filter(has_text="RIGHT/1").get_by_text(
        "Keep only these"
    ).click()
    expect(page.get_by_role("button", name="Remove")).to_have_count(4)
    row_of(page, "L CC").get_by_role("button", name="Remove").click()
    expect(page.get_by_role("button", name="Remove")).to_have_count(3)
    service.score()
    page.evaluate(REFRESH)
    expect(row_of(page, "current")).to_contain_text("RIGHT/1")

    is_refreshed = threading.Event()
    monkeypatch.setattr(
        Erasure, "finish", lambda self, finish=Erasure.finish: is_refreshed.wait(60) and finish(self)
    )
    page.get_by_role("button", name="Erase patient RIGHT/1").click()
    wait_until(lambda: page.evaluate("isErasing") and not service.worklist.study(uid))
    page.evaluate("refresh()")  # it finds the study gone before the erasure has answered
    is_refreshed.set()
    expect(page.locator("#message")).to_have_text("Erased. Studies: 1, images: 3, results: 1.")
    expect(page.locator("#studies")).to_contain_text("No study has arrived.")
    assert not traces(site.data, "RIGHT/1", study_id(uid))


def test_a_link_leads_to_its_report_which_clears_when_the_token_is_revoked(site, page, context, new_study):
    uid, files = new_study(PatientID="ON-SCREEN")
    site.service.score(files[:2])
    report = f"/report_pages/{study_id(uid)}/index.html"
    sign_in(page, site, "/people")
    page.get_by_label("Name").fill("dora")
    page.get_by_role("button", name="Make a token").click()
    row_of(page, "dora").wait_for()
    token = page.locator("#token").inner_text()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("alert")).to_have_text("You have been signed out.")

    sign_in(page, site, report, token)
    expect(page.locator("h1")).to_have_text("ON-SCREEN")
    page.goto(f"http://localhost:{site.port}/docs")  # another site, as a hospital's worklist is
    page.set_content(f'<a href="{site.url}{report}">Open</a>')
    page.get_by_text("Open").click()
    expect(page.locator("h1")).to_have_text("ON-SCREEN")

    site.service.receive(files[2:])
    page.evaluate(REFRESH)
    expect(page.locator("#outdated")).to_contain_text("may be out of date")
    site.web.delete("/api/users/dora").raise_for_status()
    page.evaluate(REFRESH)
    expect(page.get_by_role("alert")).to_contain_text("changed or revoked")
    assert "ON-SCREEN" not in page.content()


def test_the_report_of_a_breast_that_has_expired_can_still_be_opened(site, page, new_study):
    uid, files = new_study()
    site.service.score(files[:2])
    first = site.service.worklist.study(uid)["detection_score"]
    site.service.expire()
    site.service.score(files[2:])
    sign_in(page, site, f"/studies/{uid}")
    page.get_by_role("link", name="Its report").click()
    expect(page.locator("#outdated")).to_contain_text("superseded")
    expect(page.locator("#detection .big")).to_contain_text(f"{first:.3f}")
    site.service.erasure.erase_study(study_id(uid))
    page.evaluate(REFRESH)
    expect(page.locator("main")).to_contain_text("it has been erased")


def test_a_report_lists_the_patients_other_exams_unless_her_id_is_shared(site, page, new_study):
    hers = {"PatientID": "H", "PatientBirthDate": "19500101", "views": [("L", "CC")]}
    uid, files = new_study(**hers)
    site.service.score([*files, *new_study(StudyDate="20180102", **hers)[1]])
    sign_in(page, site, f"/report_pages/{study_id(uid)}/index.html")
    expect(page.locator("body")).to_contain_text("2018-01-02")
    site.service.receive(new_study(StudyDate="20160102", **hers | {"PatientBirthDate": "19800101"})[1])
    assert "2018-01-02" not in site.web.get(f"/report_pages/{study_id(uid)}/history.js").text


def test_pages_clear_when_the_service_stops_return_with_it_and_notice_a_new_token(
    service, page, context, new_study
):
    uid, files = new_study(PatientID="ON-SCREEN")
    service.score(files)
    with context.new_page() as report:
        with Listening(service) as site:
            sign_in(page, site)
            report.goto(f"{site.url}/report_pages/{study_id(uid)}/index.html")
        for each in (page, report):
            each.evaluate(REFRESH)
            expect(each.locator("#stale")).to_contain_text("has not answered since")
            assert "ON-SCREEN" not in each.content()
        with Listening(Stepped(site.data), site.port):
            for each in (page, report):
                each.evaluate(REFRESH)
                expect(each.locator("body")).to_contain_text("ON-SCREEN")
                expect(each.locator("#stale")).to_have_count(0)
    with Listening(Stepped(site.data, token="another token"), site.port):
        page.evaluate(REFRESH)
        expect(page.get_by_role("alert")).to_contain_text("changed or revoked")
        assert "ON-SCREEN" not in page.content()

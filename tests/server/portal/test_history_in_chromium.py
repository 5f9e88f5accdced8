"""Undoing, its banner and incidents in a real browser."""

from playwright.sync_api import expect

from tests.support import shop
from tests.support.portal import CUSTOMERS, PAYMENTS, at
from tests.support.served import token
from tests.support.workspace import urn


def signed_in(visit, work, name, role, path):
    secret = token(work, name, role)
    page = visit(path)
    page.get_by_label("Access token").fill(secret)
    page.keyboard.press("Enter")
    expect(page.get_by_label("Your account")).to_be_visible()
    return page


def test_an_editor_undoes_an_edit_and_its_banner_shows_once(visit, work):
    ann = signed_in(visit, work, "ann", "editor", at("/entity", CUSTOMERS))
    saved, tags = ann.locator("#saved"), work.tags(CUSTOMERS)
    ann.get_by_text("Add a tag").click()
    ann.get_by_label("Tag", exact=True).fill("gold")
    ann.keyboard.press("Enter")
    expect(saved).to_contain_text("Saved")
    assert "done" not in ann.url
    run = saved.get_by_role("link", name="Undo").get_attribute("href").replace("/undo", "")
    for name, role in (("bob", "editor"), ("cy", "reader")):
        other = signed_in(visit, work, name, role, run)
        expect(other.locator(".diff")).to_contain_text("gold")
        expect(other.get_by_role("link", name="Roll back")).to_have_count(0)
        expect(other.locator("#saved")).to_have_count(0)

    saved.get_by_role("link", name="Undo").click()
    ann.get_by_role("button", name="Roll back").click()
    expect(saved).to_contain_text("Rollback of")
    assert work.tags(CUSTOMERS) == tags
    # What a browser does before it keeps a page for Back.
    ann.evaluate("dispatchEvent(new PageTransitionEvent('pagehide', {persisted: true}))")
    expect(saved).to_have_count(0)
    for move in (ann.reload, ann.go_back, ann.go_back, ann.go_forward):
        move()
        expect(saved).to_have_count(0)


def test_a_rollback_does_what_was_previewed_and_offers_later_runs(visit, work):
    def run():
        return work.replay([shop.described(urn("a"), "same")])["run_id"]

    first, second = run(), run()
    page = visit(at("/run/undo", id=first))
    page.get_by_role("button", name="Roll back").click()
    expect(page.locator("#saved")).to_contain_text("as later runs said the same")
    page.get_by_role("link", name="Roll back the later run too").click()
    expect(page.locator(".runs tbody a:not(.plain)")).to_have_text([second])
    third = run()
    page.get_by_role("button", name="Roll back").click()
    expect(page.get_by_role("alert")).to_contain_text("Nothing was changed")
    expect(page.locator(".runs tbody a:not(.plain)")).to_have_text([second, third])
    assert urn("a") in work.urns()
    page.get_by_role("button", name="Roll back").click()
    expect(page.locator("#saved")).to_contain_text(third)
    assert urn("a") not in work.urns()


def test_an_incident_on_a_phone(visit):
    page = visit(at("/entity/incidents", PAYMENTS), viewport={"width": 390, "height": 800})
    page.get_by_label("Title").fill("x" * 200)
    page.get_by_role("button", name="Raise it").click()
    expect(page.locator(".incident")).to_contain_text("Active")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.go_back()
    expect(page.get_by_label("Title")).to_have_value("")
    page.go_forward()
    for step, button in (("Resolve", "Mark as resolved"), ("Reopen", "Reopen it")):
        page.locator(".incident summary", has_text=step).click()
        page.get_by_role("button", name=button).click()
    expect(page.locator(".incident")).to_contain_text("Reopened by anonymous")

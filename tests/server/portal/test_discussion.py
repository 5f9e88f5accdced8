"""Threads and following, in a browser."""

from playwright.sync_api import expect

from ingest.catalog import fingerprint
from tests.support.portal import CUSTOMERS, at
from tests.support.served import token


def signed_in(visit, secret, path):
    page = visit(path)
    page.get_by_label("Access token").fill(secret)
    page.keyboard.press("Enter")
    return page


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_two_readers_discuss_a_column_and_follow_its_table(work, visit):
    secrets = [token(work, name, "reader") for name in ("rita", "robin")]
    rita = signed_in(visit, secrets[0], at("/entity/column", CUSTOMERS, column="email"))
    rita.get_by_text("Start a thread on this column").click()
    box = rita.get_by_label("Comment", exact=True)
    box.press_sequentially("**Verified** <b>or</b> not, `@rita` @robi")
    expect(rita.get_by_role("option", name="@robin")).to_be_visible()
    box.press("Enter")
    press(rita, "Comment")
    expect(rita.locator(".comments .prose strong")).to_have_text("Verified")
    expect(rita.locator(".comments .mention")).to_have_text(["@robin"])
    expect(rita.locator(".comments .prose")).to_contain_text("<b>or</b>")

    robin = signed_in(visit, secrets[1], "/discussions?show=waiting")
    robin.locator(".threads .name").click()
    expect(robin.locator(".comments .own")).to_have_count(0)
    rita.get_by_label("Reply").fill("Anyone?")
    robin.get_by_label("Reply").fill("At sign-up")
    press(rita, "Reply")
    expect(rita.locator(".comments > li")).to_have_count(2)
    press(robin, "Resolve")
    expect(robin.locator(".comments > li")).to_have_count(3)
    expect(robin.get_by_text("Resolved by robin")).to_be_visible()
    rita.go_back()
    expect(rita.get_by_label("Reply")).to_have_value("")

    own = robin.locator(".comments > li").last
    own.get_by_text("Edit", exact=True).click()
    own.get_by_label("Your comment").fill("At checkout")
    press(robin, "Save")
    expect(own).to_contain_text("edited")
    robin.goto("/discussions?show=mine&q=checkout")
    robin.locator(".threads .name").click()
    own.get_by_text("Delete", exact=True).click()
    press(robin, "Delete the comment")
    expect(robin.locator(".comments > li")).to_have_count(2)
    robin.locator(".mention").click()
    expect(robin.get_by_role("heading", name="Threads with robin")).to_be_visible()

    rita.goto(at("/entity/discussion", CUSTOMERS))
    expect(rita.locator(".threads .pill")).to_have_text("Resolved")
    press(rita, "Follow")
    expect(rita.get_by_role("button", name="Unfollow")).to_be_visible()
    expect(rita.locator(".tabs [aria-current]")).to_contain_text("Discussion")
    rita.goto("/following")
    press(rita, "Unfollow")
    expect(rita.get_by_text("You follow nothing yet")).to_be_visible()


def test_a_comment_leads_to_its_thread_and_a_form_only_back_into_the_portal(work, visitor):
    with work.open() as catalog:
        done = catalog.start_thread("ann", "a", "[Zebra](javascript:alert(1))")
    assert 'href="javascript' not in visitor.get(at("/thread", id=done.thread))
    assert "Zebra" in visitor.read(at("/entity", f"urn:li:discussion-comment:{done.comment}"))
    assert "Reply" in visitor.read(at("/entity", f"urn:li:discussion-thread:{done.thread}"))
    visitor.post("/thread/reply", 400, id=done.thread, text="x", back="//example.com")
    assert "The comment is empty" in visitor.post("/thread/reply", 400, id=done.thread, text=" ")
    visitor.get(at("/thread", id="1"), 404)


def test_a_comment_that_has_changed_meanwhile_shows_both_texts(work, visitor):
    with work.open() as catalog:
        done = catalog.start_thread("ann", "a", "First")
        catalog.change_comment("ann", done.comment, "Second")
        form = {"id": done.comment, "text": "Mine"}
        page = visitor.post("/comment", 409, shown=fingerprint("First"), **form)
        assert "now Second Yours Mine Save mine in its place" in page
        visitor.post("/comment", shown=fingerprint("Second"), **form)
        assert catalog.thread(done.thread).comments[0].text == "Mine"

"""Drafts, conflicts, names and suggestions in real Chromium, with several people at once."""

import pytest
from playwright.sync_api import expect

from tests.catalog.test_editing import A, records
from tests.support.portal import at
from tests.support.served import token

PAGE, LONG = at("/entity", A), "Mine, <b>at length</b>. " * 150 + "The end."


@pytest.fixture
def sign_in(browser_server, work, serve):
    """Opens a browser for a person, on the table's page."""
    work.replay(records())
    roles = {"ann": "editor", "bob": "editor", "rita": "reader", "mc": "reader"}
    secrets = {name: token(work, name, role) for name, role in roles.items()}
    url, contexts, errors = serve().url, [], []

    def sign_in(name, page=None, **options):
        if page is None:
            contexts.append(browser_server.new_context(base_url=url, **options))
            page = contexts[-1].new_page()
            page.on("pageerror", lambda error: errors.append(str(error)))
            page.on("dialog", lambda dialog: dialog.accept())
            page.goto(PAGE)
        page.get_by_label("Access token").fill(secrets[name])
        page.keyboard.press("Enter")
        expect(page.get_by_label("Your account")).to_be_visible()
        return page

    yield sign_in
    for context in contexts:
        context.close()
    assert errors == []


def describe(page, text, opener="Edit the description"):
    page.get_by_text(opener).click()
    page.get_by_label("Description").fill(text)


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).click()


def description(work):
    return work.get("a")["editableDatasetProperties"]["description"]


def test_a_draft_outlasts_back_a_conflict_and_the_end_of_a_sign_in(sign_in, work):
    ann, bob, theirs = sign_in("ann"), sign_in("bob"), "Theirs. " * 400 + "Done."
    describe(ann, LONG)
    ann.get_by_role("link", name="History").click()
    describe(bob, theirs)
    press(bob, "Save")
    ann.go_back()
    expect(ann.get_by_label("Description")).to_have_value(LONG)
    press(ann, "Save")
    expect(ann.locator("#present")).to_have_text(theirs)
    expect(ann.get_by_label("Yours")).to_have_value(LONG)
    assert description(work) == theirs
    ann.get_by_label("Yours").fill("Both")
    press(ann, "Save mine in its place")
    assert description(work) == "Both"
    expect(ann.get_by_label("Description")).to_be_hidden()

    describe(ann, LONG)
    ann.context.clear_cookies(name="ingest_session")
    press(ann, "Save")
    expect(ann.get_by_label("Your text")).to_have_value(LONG)
    ann.get_by_role("link", name="Sign in again").click()
    sign_in("ann", ann)
    expect(ann.get_by_label("Description")).to_have_value(LONG)
    press(ann, "Save")
    assert description(work) == LONG

    describe(ann, "Never mind")
    ann.get_by_role("button", name="Cancel").click()
    ann.reload()
    expect(ann.get_by_label("Description")).to_be_hidden()

    ann.goto(at("/entity/incidents", A))
    ann.get_by_label("Title").fill("Late")
    ann.get_by_label("Details").fill("\nSince Monday")
    ann.context.clear_cookies(name="ingest_visitor")
    press(ann, "Raise it")
    expect(ann.get_by_label("Description")).to_have_value("\nSince Monday")
    press(ann, "Send it again")
    expect(ann.locator(".incident")).to_contain_text("Since Monday")
    expect(ann.get_by_label("Title")).to_have_value("")

    plain = sign_in("bob", java_script_enabled=False)
    describe(plain, "Without scripts")
    plain.get_by_role("link", name="History").click()
    work.cli("edit", "a", "--description", "Meanwhile")
    plain.go_back()
    expect(plain.get_by_label("Description")).to_have_value("Meanwhile")


def test_names_are_asked_about_and_repeats_are_no_errors(sign_in, work):
    ann, bob = sign_in("ann"), sign_in("bob")

    def add(article, kind, name):
        ann.get_by_text(f"Add {article} {kind}").click()
        ann.get_by_label(kind.capitalize(), exact=True).fill(name)
        press(ann, "Add")

    add("an", "owner", "Finance")
    expect(ann.get_by_role("status")).to_contain_text("Added the owner finance to a")
    add("a", "tag", "piii")
    expect(ann.locator("h1")).to_contain_text("is new")
    assert "globalTags" not in work.get("a")
    press(ann, "pii")
    add("a", "tag", "gold")
    press(ann, "Use the new tag")
    assert work.tags(A) == ["gold", "pii"]
    add("a", "term", "Revenue")
    press(ann, "Revenue Tax")
    assert "3d4e5f" in str(work.get("a")["glossaryTerms"])
    ann.get_by_text("Add a term").click()
    ann.get_by_label("Term", exact=True).press_sequentially("rev")
    expect(ann.locator("#known-term option[value='Sales.Revenue']")).to_have_text("Revenue · Sales")

    bob.reload()
    press(bob, "Remove the tag gold")
    runs = len(work.runs())
    press(ann, "Remove the tag gold")
    expect(ann.locator("h1")).to_have_text("a")
    assert len(work.runs()) == runs

    bob.get_by_text("Mark as deprecated").click()
    bob.get_by_label("Note").fill("Too slow")
    bob.get_by_label("Replacement").fill("nothing")
    press(bob, "Deprecate")
    expect(bob.get_by_label("Your text")).to_have_value("Too slow")
    bob.get_by_label("Label or replacement").fill("b")
    press(bob, "Send it again")
    expect(bob.locator(".banner.warn")).to_contain_text("Too slow")
    press(bob, "End the deprecation")
    assert "deprecation" not in work.get("a")


def test_a_reader_suggests_and_an_owner_decides(sign_in, work):
    work.cli("edit", "a", "--add-owner", "mc")
    rita, owner = sign_in("rita"), sign_in("mc")
    describe(rita, "Said better", "Suggest a change")
    rita.get_by_label("Why").first.fill("It was vague")
    press(rita, "Suggest")
    expect(rita.locator("ins")).to_contain_text("better")
    expect(rita.get_by_role("button", name="Accept")).to_have_count(0)

    owner.reload()
    owner.get_by_role("link", name="Change the description of a").click()
    expect(owner.locator("main")).to_contain_text("It was vague")
    work.cli("edit", "a", "--description", "Newer")
    press(owner, "Accept")
    expect(owner.locator("main")).to_contain_text("has changed")
    owner.get_by_role("link", name="Back to the page").click()
    expect(owner.locator("#present")).to_have_text("Newer")
    press(owner, "Accept anyway")
    assert description(work) == "Said better"
    press(rita, "Withdraw my suggestion")
    expect(rita.locator("main")).to_contain_text("mc has accepted that suggestion already")
    rita.goto(at("/entity/history", A))
    expect(rita.locator("main")).to_contain_text("rita")

    rita.goto(at("/entity/column", A, column="email"))
    rita.get_by_text("Suggest a tag").click()
    rita.get_by_label("Tag", exact=True).fill("PII")
    press(rita, "Suggest")
    rita.go_back()
    expect(rita.get_by_label("Tag", exact=True)).to_be_hidden()
    expect(rita.get_by_role("link", name="Add the tag pii to a.email")).to_be_visible()
    owner.goto("/suggestions?mine=true")
    owner.get_by_role("link", name="Add the tag pii to a.email").click()
    owner.get_by_text("Decline", exact=True).click()
    owner.get_by_label("Reason").fill("It is hashed")
    press(owner, "Decline it")
    rita.goto("/suggestions?closed=true")
    expect(rita.locator(".suggested .pill")).to_have_text(["Declined", "Accepted"])

"""The page in real Chromium. They share one module, since Playwright holds this thread's event loop while it runs."""

import os
import shutil
import time
from contextlib import ExitStack

import pytest
from fastapi import FastAPI
from fastapi.responses import HTMLResponse
from playwright.sync_api import expect, sync_playwright

from local_inference import ENGLISH, ITALIAN, BeforeModel, FileStore, Reply, Screen, ToolCall
from local_inference.server import listen, running
from local_inference.server.runner import url_of
from local_inference.server.ui import chat_app
from local_inference.testing import Output, scripted_assistant

OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
LIST = ToolCall("list_notes", {})


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("No Chromium: install it, or set CHROMIUM to its path.")
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*OFFLINE, "--disable-gpu"])


@pytest.fixture
def visit(browser, serve):
    """Opens a page. An uncaught error in its scripts fails the test."""
    errors = []
    with ExitStack() as stack:

        def opened(url, **options):
            page = stack.enter_context(browser.new_context(reduced_motion="reduce", **options)).new_page()
            page.on("pageerror", lambda error: errors.append(error))
            page.goto(url)
            return page

        yield opened
    assert errors == []


def site(html, chat=None):
    """A web site with one page. Its `asked` lists every other path that is requested."""
    app = FastAPI()
    app.asked = []
    app.get("/")(lambda: HTMLResponse(f'<!doctype html><link rel="icon" href="data:,">{html}'))
    if chat:
        app.mount("/chat", chat)
    app.get("/{path:path}")(lambda path: app.asked.append(path))
    return app


def embedded(source="/chat", attributes=""):
    return f'<script type="module" src="{source}/chat.js"></script><local-inference-chat {attributes}>'


def wait_for_the_turn(page):
    """A reply or a question shows a moment before its turn ends, and until then the page starts no other."""
    expect(page.locator(".composer .send")).to_be_visible()
    expect(page.locator(".composer button.primary").first).to_be_enabled()


def say(page, text):
    """By keyboard alone, so the message box must have the focus."""
    wait_for_the_turn(page)
    page.keyboard.insert_text(text)
    page.keyboard.press("Enter")


def test_streaming_reload_and_stop(visit, serve):
    long = "```\n" + "a line of code\n" * 150
    assistant = scripted_assistant([Output("One **two**\n\n4. a\n9. b\n\nmore to come", pause_after=4)])
    assistant.model.add(Output(long + "never written", pause_after=len(long) // 7))
    page = visit(serve(chat_app(assistant)))
    say(page, "Count")
    expect(page.locator(".draft strong")).to_have_text("two")
    page.reload()
    expect(page.locator(".draft li[value='9']")).to_have_text("b")
    assistant.engine.resume()
    expect(page.locator(".answer")).to_contain_text("more to come")
    expect(page.locator(".draft")).to_be_empty()

    say(page, "Write code")
    expect(page.locator(".draft pre")).to_have_text(long.removeprefix("```"))
    expect(page.get_by_role("button", name="Stop")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.locator(".notice")).to_have_text("Stopped.")
    expect(page.locator(".notice")).to_be_in_viewport()
    assert "never" not in assistant.state.items[-2].text


def test_tools_lists_and_confirmation_from_the_keyboard(visit, serve, notes):
    erase = [ToolCall("erase", {"path": name}) for name in ("a", "b\u202e\u200f\u200b\U000e0041\u2028\x85è.exe")]
    script = [ToolCall("search", {}), LIST, "Two.", ToolCall("delete_note", {"number": 2}), LIST, "One.", erase]
    page = visit(serve(chat_app(scripted_assistant(script, tools=notes, status_delay=0))))
    say(page, "Find my notes")
    expect(page.get_by_role("status")).to_have_text("Searching…")
    notes.finish.set()
    expect(page.locator(".list li")).to_have_text(["1id 1152921504606846977title milk", "2id 2title eggs"])
    expect(page.locator(".answer")).to_have_text("Two.")
    say(page, "Delete the second")
    expect(page.locator(".question p")).to_have_text("Delete eggs?")
    wait_for_the_turn(page)
    for key in ("Enter", "Shift+Tab", "Shift+Tab"):
        page.keyboard.press(key)
    expect(page.get_by_role("button", name="Yes")).to_be_focused()
    assert len(notes.notes) == 2
    page.keyboard.press("Enter")
    expect(page.locator(".answer").last).to_have_text("One.")
    expect(page.locator(".list")).to_have_class(["list earlier", "list"])
    assert [note["title"] for note in notes.notes] == ["milk"]

    say(page, "Erase both")
    page.get_by_role("button", name="Yes").click()
    spelled = r'erase(path="b\u202e\u200f\u200b\udb40\udc41\u2028\u0085è.exe")'
    expect(page.locator(".question p")).to_have_text(f"Run {spelled}?")
    expect(page.locator(".call code").last).to_have_text(spelled)
    wait_for_the_turn(page)
    # The second half of a double click lands on the next question.
    page.get_by_role("button", name="Yes").dispatch_event("click", {"detail": 2})
    page.get_by_role("button", name="No", exact=True).click()
    expect(page.locator(".call .status").last).to_have_text("Declined")
    assert notes.erased == ["a"]


def test_copy_edit_and_regenerate(visit, serve, notes):
    first = "Run **this**:\n\n```\nls <a>\n```"
    script = [first, "Second try.", "Bye.", "Ciao.", ToolCall("erase", {"path": "a"}), "Erased.", "It is gone.", "Yes."]
    assistant = scripted_assistant(script, tools=notes)
    page = visit(serve(chat_app(assistant)), permissions=["clipboard-read", "clipboard-write"])
    regenerate = page.get_by_role("button", name="Write another reply")
    edits = page.get_by_role("button", name="Edit", exact=True)
    say(page, "Hi <b>")
    wait_for_the_turn(page)
    for place, copied in {".message .actions": "Hi <b>", ".code": "ls <a>", ".answer .actions": first}.items():
        page.locator(place).get_by_label("Copy").click()
        expect(page.locator(place).get_by_label("Copied")).to_be_visible()
        assert page.evaluate("navigator.clipboard.readText()") == copied

    regenerate.click()
    expect(page.locator(".answer")).to_have_text(["Second try."])
    say(page, "Leave")
    expect(page.locator(".answer")).to_have_text(["Second try.", "Bye."])
    expect(regenerate).to_have_count(1)
    edits.first.click()
    page.keyboard.insert_text(" never sent")
    page.keyboard.press("Escape")
    expect(edits.first).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_label("Edited text")).to_have_value("Hi <b>")
    page.keyboard.insert_text(" in Italian")
    page.keyboard.press("Enter")
    expect(page.locator(".answer")).to_have_text(["Ciao."])
    expect(page.locator(".user")).to_have_text(["Hi <b> in Italian"])

    say(page, "Erase a")
    page.get_by_role("button", name="Yes").click()
    expect(page.locator(".answer").last).to_have_text("Erased.")
    regenerate.click()
    expect(page.locator(".answer").last).to_have_text("It is gone.")
    wait_for_the_turn(page)
    expect(edits).to_have_count(0)
    expect(page.locator(".call .status")).to_have_text(["Done"])
    assert notes.erased == ["a"]

    # An edit that comes too late keeps what was typed.
    say(page, "Really?")
    edits.click()
    page.keyboard.insert_text("!")
    assistant.record("Emptied the bin")
    page.keyboard.press("Enter")
    expect(page.locator(".banner")).to_contain_text("can no longer go back")
    expect(page.get_by_label("Edited text")).to_have_value("Really?!")


def test_a_list_is_shown_once(visit, serve, notes):
    reply = Output("You have two notes:\n\n1. **milk**\n2. eggs\n\nAnything else?", pause_after=5)
    assistant = scripted_assistant([LIST, reply], tools=notes)
    page = visit(serve(chat_app(assistant)))
    say(page, "List my notes")
    expect(page.locator(".draft li").first).to_have_text("milk")
    expect(page.locator(".draft li").first).to_be_hidden()
    assistant.engine.resume()
    expect(page.locator(".answer").get_by_text("Anything else?")).to_be_visible()
    expect(page.get_by_text("eggs").filter(visible=True)).to_have_count(1)
    page.get_by_text("The same list in words").click()
    expect(page.get_by_text("eggs").filter(visible=True)).to_have_count(2)


def test_reasoning_an_offer_and_a_hidden_tab(visit, serve, notes):
    offer = Reply("Shall I list them?", offer=LIST)
    script = [Output("<think>Let me see.</think>Hello.", pause_after=3), "Two."]
    assistant = scripted_assistant(script, tools=notes, thinking=True)
    page = visit(serve(chat_app(assistant)))
    say(page, "Hi")
    expect(page.locator(".draft .reasoning")).to_contain_text("Let me")
    assistant.engine.resume()
    expect(page.locator(".answer .reasoning p")).to_have_text("Let me see.")

    page.get_by_role("button", name="Edit", exact=True).click()
    page.keyboard.insert_text(" there")
    hide = """(value) => {
        Object.defineProperty(document, "hidden", {value, configurable: true});
        document.dispatchEvent(new Event("visibilitychange"));
    }"""
    with page.expect_event("requestfailed", lambda request: request.url.endswith("/events")):
        page.evaluate(hide, True)
    assistant.configure(before_model=lambda text: BeforeModel(reply=offer))
    assistant.send("Notes?")
    page.evaluate(hide, False)
    page.get_by_role("button", name="Yes").click()
    expect(page.locator(".list li")).to_have_count(2)
    expect(page.get_by_label("Edited text")).to_have_value("Hi there")


def test_embedded_text_never_runs_and_loads_nothing(visit, serve, notes, tmp_path):
    """The embedding page has no content security policy to fall back on."""
    url = serve(other := site(""))
    markup = f'<img src="{url}/img" onerror="window.ran=1"><script>window.ran=1</script>'
    text = f"{markup}\n\n![pic]({url}/pic) [run](javascript:window.ran=1)"
    notes.notes = [{markup: markup}]
    assistant = scripted_assistant(
        [LIST, text, ToolCall("erase", {"path": text})],
        tools=notes,
        store=FileStore(tmp_path),
        replies=lambda call, result: Reply(screen=Screen("notes")),
    )
    page = visit(serve(site(embedded(attributes="autofocus"), chat_app(assistant))))
    page.evaluate("document.querySelector('local-inference-chat').addEventListener('state', e => state = e.detail)")
    say(page, markup)
    expect(page.get_by_role("link")).to_have_text(["pic"])
    page.wait_for_function("state.screen?.name === 'notes'")
    say(page, "Erase it")
    expect(page.locator(".question p")).to_contain_text(f"![pic]({url}/pic)")
    for place in (".user", ".list li", ".answer", "nav .open"):
        expect(page.locator(place).first).to_contain_text("<img src=")
    expect(page.locator(".app :is(img, script)")).to_have_count(0)
    assert page.evaluate("window.ran") is None
    assert other.asked == []


def test_another_site_can_neither_drive_nor_frame_it(visit, serve, notes):
    assistant = scripted_assistant([ToolCall("erase", {"path": "a"})], tools=notes)
    assistant.send("Erase it")
    url = serve(site(embedded(), chat_app(assistant)))
    page = visit(serve(site(f'<iframe id="whole" src="{url}/chat/"></iframe><iframe id="part" src="{url}/"></iframe>')))
    attempts = """async (api) => {
        const post = {method: "POST", body: '{"text": "yes"}'};
        const results = await Promise.allSettled([
            fetch(api + "events"),
            fetch(api + "send", {...post, headers: {"content-type": "application/json"}}),
            fetch(api + "send", {...post, mode: "no-cors"}),
        ]);
        return results.map((result) => result.status);
    }"""
    assert page.evaluate(attempts, f"{url}/chat/api/") == ["rejected"] * 3
    expect(page.frame_locator("#part").locator("local-inference-chat")).to_contain_text("another site's frame")
    assert f"{url}/chat/" not in [frame.url for frame in page.frames]
    assert (notes.erased, len(assistant.state.items)) == ([], 3)


def test_an_allowed_site_embeds_it_with_a_key_and_it_reconnects(visit, serve):
    listener = listen()
    url, port = url_of(listener), listener.getsockname()[1]
    origin = serve(site(embedded(url)))
    app = chat_app(scripted_assistant(["Hello."]), api_key="secret", allowed_origins=origin)
    with running(app, listener, drain_seconds=0):
        page = visit(origin)
        page.get_by_label("API key").fill("secret")
        page.keyboard.press("Enter")
        say(page, "Hi")
        expect(page.locator(".answer")).to_have_text("Hello.")
    expect(page.locator(".banner")).to_contain_text("Reconnecting")
    page.keyboard.insert_text("Typed meanwhile")
    page.keyboard.press("Enter")
    with running(app, listen(port=port), drain_seconds=0):
        expect(page.locator(".banner")).to_be_hidden()
        expect(page.get_by_label("Message")).to_have_value("Typed meanwhile")


def test_a_download_survives_a_reload(visit, serve, unloaded, setup, downloader):
    downloader.hold(8192)
    page = visit(serve(chat_app(unloaded, models=setup)))
    expect(page.locator("[data-model=large]")).to_contain_text("Needs 16 GB of RAM; this computer has 8 GB.")
    expect(page.get_by_label("Download: Large sample")).to_be_disabled()
    page.get_by_label("Download: Medium sample").click()
    row = page.locator("[data-model=medium]")
    expect(row).to_contain_text("Downloading · 8 KB of 32 KB")
    page.reload()
    expect(row.get_by_role("progressbar")).to_have_attribute("value", "8192")
    page.get_by_label("Pause: Medium sample").press("Enter")
    expect(row).to_contain_text("Paused · 8 KB of 32 KB")
    downloader.release()
    expect(page.get_by_label("Resume: Medium sample")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("header .model")).to_have_text("medium")
    say(page, "Hi")
    expect(page.locator(".answer")).to_have_text("Hello.")
    assert [offset for _, offset in downloader.requests] == [0, 8192]


def test_saved_conversations_on_a_dark_italian_phone(visit, serve, notes, tmp_path):
    wide = "x" * 300 + "\n\n" + "|colonna" * 20 + "\n" + "|-" * 20
    store = FileStore(tmp_path)
    assistant = scripted_assistant([wide, ToolCall("erase", {"path": "y" * 200})], tools=notes, store=store)
    assistant.send("Prima")
    url = serve(chat_app(assistant, texts={"en": ENGLISH, "it": ITALIAN}))
    page = visit(url, viewport={"width": 320, "height": 568}, is_mobile=True, locale="it-IT", color_scheme="dark")
    page.locator("header").get_by_label("Nuova chat").click()
    expect(page.get_by_role("heading", name="Come posso aiutarti?")).to_be_visible()
    say(page, "Seconda")
    expect(page.get_by_role("button", name="Sì")).to_be_in_viewport(ratio=1)

    menu = page.get_by_role("button", name="Conversazioni e impostazioni")
    menu.click()
    expect(page.locator("nav .open")).to_have_text(["Seconda", "Prima"])
    page.get_by_role("button", name="Prima", exact=True).click()
    expect(page.locator(".answer table")).to_be_visible()
    assert page.locator(".transcript").evaluate("view => view.scrollWidth") <= 320
    menu.click()
    page.get_by_label("Elimina: Seconda").click()
    assert len(store.list()) == 2
    page.get_by_role("button", name="Elimina", exact=True).click()
    expect(page.locator("nav .open")).to_have_text(["Prima"])

    expect(page.locator(".app")).to_have_css("background-color", "rgb(23, 25, 27)")
    menu.click()
    page.get_by_label("Tema").select_option("light")
    page.get_by_label("Lingua").select_option("en")
    page.reload()
    expect(page.get_by_placeholder("Write a message")).to_be_in_viewport(ratio=1)
    expect(page.locator(".app")).to_have_css("background-color", "rgb(253, 253, 252)")
    keys = """async () => {
        const keys = (table) => Object.entries(table).map(([key, text]) => [key, text.length ? 0 : keys(text)]);
        return Object.values((await import("./texts.js")).TEXTS).map(keys);
    }"""
    english, italian = page.evaluate(keys)
    assert english == italian


def image_file(name, data, kind="image/png"):
    return {"name": name, "mimeType": kind, "buffer": data}


def transfer(page, event, name, data, kind="image/png"):
    """Pastes a file in the message box, or drops it there."""
    page.get_by_role("textbox").evaluate(
        """(box, [event, name, bytes, type]) => {
          const data = new DataTransfer();
          data.items.add(new File([new Uint8Array(bytes)], name, { type }));
          const options = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
          box.dispatchEvent(event === "paste" ? new ClipboardEvent(event, options) : new DragEvent(event, options));
        }""",
        [event, name, list(data), kind],
    )


def expect_colours(page, colours):
    """The thumbnails are drawn a moment after their items."""
    read = "(all) => all.map((canvas) => [...canvas.getContext('2d').getImageData(5, 5, 1, 1).data].slice(0, 3))"
    deadline = time.monotonic() + 20
    while (drawn := page.locator(".pictures canvas").evaluate_all(read)) != colours:
        assert time.monotonic() < deadline, drawn
        page.wait_for_timeout(50)


def test_images_are_attached_pasted_and_dropped_and_outlast_a_reload(visit, serve, picture, tmp_path):
    def shoot():
        """Take a photo."""
        return picture("yellow")

    red, lime, blue = map(picture, ["red", "lime", "blue"])
    store = FileStore(tmp_path)
    assistant = scripted_assistant([ToolCall("shoot"), "Four colours."], tools=[shoot], store=store)
    page = visit(serve(chat_app(assistant, api_key="key")))
    complaints = []
    page.on("console", lambda message: "Content Security Policy" in message.text and complaints.append(message.text))
    page.get_by_label("API key").fill("key")
    page.keyboard.press("Enter")
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Attach images").click()
    chooser.value.set_files([image_file("red.png", red.data), image_file("<b>bad.png", b"junk")])
    transfer(page, "paste", "lime.png", lime.data)
    transfer(page, "drop", "blue.png", blue.data)
    transfer(page, "drop", "notes.txt", b"text", "text/plain")
    expect(page.get_by_role("alert")).to_have_text("notes.txt is not an image.")
    expect(page.locator(".attachments .note")).to_have_text("4 images are attached.")
    say(page, "")
    expect(page.get_by_role("alert")).to_contain_text("<b>bad.png cannot be read.")
    page.get_by_role("button", name="Remove <b>bad.png").click()
    say(page, "")
    expect(page.locator(".answer")).to_contain_text("Four colours.")
    expect(page.locator(".attachments li")).to_have_count(0)
    assert assistant.state.items[0].images == (red, lime, blue)
    colours = [[255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 0]]
    expect_colours(page, colours)
    page.reload()
    expect_colours(page, colours)
    expect(page.get_by_role("img", name="Your image 2 of 3")).to_be_visible()
    expect(page.get_by_role("img", name="Image 1 of 1 from shoot")).to_be_visible()

    next(tmp_path.rglob(f"{red.digest}.png")).unlink()
    assistant.resume(assistant.state.conversation_id)
    expect(page.locator(".absent")).to_have_text("This image's file is missing or damaged")
    assert complaints == []


def test_a_model_that_cannot_see_is_named_and_the_message_is_kept(visit, serve, picture):
    page = visit(serve(chat_app(scripted_assistant(sees=False))), locale="it-IT")
    wait_for_the_turn(page)
    expect(page.get_by_role("button", name="Allega immagini")).to_be_hidden()
    transfer(page, "paste", "rosso.png", picture("red").data)
    expect(page.locator(".attachments .note")).to_have_text("scripted non può vedere le immagini.")
    say(page, "Che colore è?")
    expect(page.get_by_role("alert")).to_have_text("scripted non può vedere le immagini.")
    expect(page.get_by_role("textbox")).to_have_value("Che colore è?")
    page.get_by_label("Lingua").select_option("en")
    expect(page.get_by_role("button", name="Remove rosso.png")).to_be_visible()

import re
from contextlib import contextmanager
from urllib.parse import parse_qsl, urlsplit

from playwright.sync_api import expect

from benchmarks.charts import settle


def listen_for_errors(page, errors):
    def logged(line):
        if line.type == "error" and line.args:  # the browser's own notes on the network have none
            errors.append(line.text)

    page.on("pageerror", lambda error: errors.append(error.stack))
    page.on("console", logged)


def part(page, key):
    """While a page is redrawn, Streamlit keeps a hidden copy of what it has replaced."""
    return page.locator(f":is(.st-key-{key}, [class*=st-key-{key}--]):visible")


def button(page, name):
    return page.get_by_role("button", name=re.compile(f"(^| ){re.escape(name)}$"))


def link(page, name):
    return page.get_by_test_id("stMain").get_by_role("link", name=name)


def navigate(page, name):
    """By the navigation bar."""
    page.get_by_test_id("stHeader").get_by_role("link", name=name).click()
    arrived(page, name)


def arrived(page, heading):
    expect(page.get_by_role("heading", name=heading, exact=True)).to_be_visible()
    settle(page)


def url(page):
    return dict(parse_qsl(urlsplit(page.url).query))


def result_id(page, other_than=""):
    """Wait for a result's page."""
    page.wait_for_url(re.compile(rf"/result\?id=(?!{other_than}$)"))
    return url(page)["id"]


def switch(page, name, option):
    part(page, f"switch-{name}").get_by_text(option, exact=True).click()
    expect(page).to_have_url(re.compile(f"{name}="))
    settle(page)


def pick(page, label, option):
    settle(page)
    box = page.get_by_role("combobox", name=label)
    box.scroll_into_view_if_needed()
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    box.click()  # only now, as scrolling closes its list
    page.get_by_role("option", name=option).first.click()


def type_setting(page, label, value):
    """Without Enter, and without waiting: the next click is what commits it."""
    settle(page)
    page.get_by_role("textbox", name=label).fill(str(value))


def download(page, name, within=None):
    """The file behind a button. While the page's script runs, the button's file is withdrawn."""
    button(within or page, name).wait_for()
    settle(page)
    with page.expect_download() as started:
        button(within or page, name).click()
    return started.value.path()


@contextmanager
def delayed_answers(page):
    """Hold back whatever the server sends. It then all arrives at once."""
    page.evaluate("window.held = []")
    yield
    page.evaluate("held.forEach(deliver => deliver()); window.held = null")


def hasty_click(page, start, end):
    """Move over a chart and click, all before Plotly would next look at what the mouse is on."""
    page.evaluate(
        """async ([start, end]) => {
            const send = (type, [clientX, clientY]) =>
                document.elementFromPoint(clientX, clientY).dispatchEvent(
                    new PointerEvent(type, {clientX, clientY, bubbles: true, cancelable: true}));
            await new Promise(rested => setTimeout(rested, 200));
            send("mousemove", start);
            for (const type of ["mousemove", "pointerdown", "mousedown", "mouseup"])
                send(type, end);
        }""",
        [start, end],
    )

import re

from benchmarks.charts import settle


def part(page, key):
    """While a page is redrawn, Streamlit keeps a hidden copy of what it has replaced."""
    return page.locator(f".st-key-{key}:visible")


def button(page, name):
    return page.get_by_role("button", name=re.compile(f"(^| ){re.escape(name)}$"))


def download(page, name):
    """The file behind a button. While the page's script runs, the button's file is withdrawn."""
    button(page, name).wait_for()
    settle(page)
    with page.expect_download() as started:
        button(page, name).click()
    return started.value.path()

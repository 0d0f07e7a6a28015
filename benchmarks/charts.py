"""Real mouse clicks on the dashboard's charts, for the benchmark and the browser tests."""

from __future__ import annotations

from typing import Any

from playwright.sync_api import Page

_SETTLED = """() => document.querySelector("[data-test-script-state=notRunning]")
    && !document.querySelector("[data-stale=true], .chart[aria-busy=true], .move")"""
_PLACES = """key => {
    const chart = document.querySelector(`.st-key-${key} .js-plotly-plot`);
    if (!chart?._fullData || !chart.querySelector(".point")) return null;
    const box = chart.getBoundingClientRect(), {xaxis, yaxis} = chart._fullLayout, places = {};
    for (const trace of chart._fullData.filter(trace => trace.visible === true))
        trace.customdata?.forEach((item, i) => places[item] ??= [
            box.x + xaxis._offset + xaxis.l2p(trace.type == "bar" ? trace.x[i] / 3 : trace.x[i]),
            box.y + yaxis._offset + yaxis.l2p(trace.y[i]),
        ]);
    return places;
}"""

_STOPWATCH = (
    """([key, answer, text]) => {
    const painted = () => new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    const part = name => document.querySelector(`.st-key-${name}`);
    window.stopwatch = new Promise(done => addEventListener("mouseup", async event => {
        const until = async test => {
            while (!test()) await painted();
            return (performance.now() - event.timeStamp) / 1000;
        };
        const answered = () => part(answer)?.textContent.includes(text);
        await painted();
        done([
            await until(() => part(key).querySelector(".chart-ring") || answered()),
            await until(answered),
            await until("""
    + _SETTLED
    + """),
        ]);
    }, {once: true, capture: true}));
}"""
)


def settle(page: Page) -> None:
    """Wait until the page's script has ended and its charts are painted."""
    page.wait_for_function(f"({_SETTLED})()")
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    page.wait_for_function(f"({_SETTLED})()")


def places(page: Page, key: str) -> dict[int, tuple[float, float]]:
    """Where on the screen each of a chart's points is, by its `customdata`."""
    settle(page)
    found = page.wait_for_function(_PLACES, arg=key).json_value()
    return {int(item): (x, y) for item, (x, y) in found.items()}


def loneliest(spots: dict[int, tuple[float, float]]) -> list[int]:
    """The points, those first that a click is least likely to miss."""

    def room(item: int) -> float:
        here = complex(*spots[item])
        return min(abs(complex(*there) - here) for other, there in spots.items() if other != item)

    return sorted(spots, key=room, reverse=True)


def aim(page: Page, key: str, item: int) -> None:
    """Move the mouse onto a point, until the chart has noticed."""
    x, y = places(page, key)[item]
    page.mouse.move(x - 1, y)
    page.mouse.move(x, y)
    page.wait_for_function(
        """([key, item]) => document.querySelector(`.st-key-${key} .js-plotly-plot`)
            ._hoverdata?.some(point => point.customdata == item)""",
        arg=[key, item],
    )


def timed_click(page: Page, key: str, answer: str, text: str) -> tuple[float, float, float]:
    """Click. The seconds until a ring is painted, `answer` has `text`, and all is drawn."""
    page.evaluate(_STOPWATCH, [key, answer, text])
    press(page)
    marked, answered, drawn = page.evaluate("window.stopwatch")
    return marked, answered, drawn


def press(page: Page) -> None:
    page.mouse.down()
    page.mouse.up()


def click(page: Page, key: str, item: int) -> None:
    aim(page, key, item)
    press(page)


def traces(page: Page, key: str) -> list[dict[str, Any]]:
    """The numbers that a chart is showing."""
    settle(page)
    return page.locator(f".st-key-{key} .js-plotly-plot").evaluate(
        """chart => chart._fullData.map(trace => ({
            name: trace.name,
            x: Array.from(trace.x ?? []),
            z: Array.from(trace.z ?? [], row => Array.from(row)),
            customdata: Array.from(trace.customdata ?? []),
            color: typeof trace.marker?.color == "object" ? Array.from(trace.marker.color) : [],
        }))"""
    )

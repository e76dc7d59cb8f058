"""What a user does on the page, with only the keyboard and the mouse."""

import pytest

expect = pytest.importorskip("playwright.sync_api").expect


def wait_until_idle(page):
    expect(page.locator("#busy")).to_be_hidden()


def pick(page, menu, name):
    """Open a menu, and choose from it by typing."""
    page.hover(menu)
    page.locator(f"{menu} option", has_text=name).first.wait_for(state="attached")
    page.click(menu)
    page.keyboard.type(name)
    page.keyboard.press("Enter")


def open_game(page, name):
    pick(page, "#game", name)
    wait_until_idle(page)
    expect(page.locator("#game")).to_have_value(name)
    expect(page.locator("#clock")).to_have_text("frame 0 of 0")


def show_panel(page, name):
    page.locator("nav").get_by_role("button", name=name).click()
    wait_until_idle(page)


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()
    wait_until_idle(page)


def save_start(page, name):
    type_into(page.locator("#start-name"), name)
    click(page, "Save as a start")


def type_into(field, text):
    field.click()
    field.page.keyboard.press("ControlOrMeta+A")
    field.page.keyboard.type(text)


def append_line(page, line):
    """Type a line at the end of the game file."""
    show_panel(page, "Game file")
    page.click("#text")
    page.keyboard.press("ControlOrMeta+End")
    page.keyboard.type(line + "\n")


def scrub(page, target):
    """Click near a frame on the timeline, and reach it with the arrow keys."""
    slider = page.locator("#timeline")
    share = target / int(slider.get_attribute("max"))
    slider.click(position={"x": 8 + share * (slider.bounding_box()["width"] - 16), "y": 8})
    wait_until_idle(page)
    while frame(page) != target:
        page.keyboard.press("ArrowRight" if frame(page) < target else "ArrowLeft")
        wait_until_idle(page)
    expect(page.locator("#clock")).to_contain_text(f"frame {target} of")


def wait_for_frame(page, number):
    page.wait_for_function("number => +document.getElementById('timeline').value >= number", arg=number)


def length(page):
    return int(page.get_attribute("#timeline", "max"))


def frame(page):
    return int(page.input_value("#timeline"))


def hold(page, key, frames):
    """Play with a key down for at least so many frames, and pause."""
    until = frame(page) + frames
    page.hover("#screen")
    page.mouse.down()  # This takes the focus, and the release begins play, so the key is down from the first frame.
    page.keyboard.down(key)
    page.mouse.up()
    wait_for_frame(page, until)
    page.keyboard.press("Escape")
    expect(page.locator("#play")).to_have_text("Play")
    page.keyboard.up(key)


def value(page, panel, name):
    row = page.locator(f"#{panel} div", has=page.get_by_text(name, exact=True))
    return float(row.locator("b").inner_text().replace(",", ""))


def is_in_view(page, selector):
    """Return whether all that a selector finds is on the screen, and not covered."""
    return page.locator(selector).evaluate_all("""elements => elements.length > 0 && elements.every(element => {
        const { left, top, right, bottom } = element.getBoundingClientRect();
        const corners = [[left + 3, top + 3], [right - 3, bottom - 3]];
        return corners.every(([x, y]) => element.contains(document.elementFromPoint(x, y)));
    })""")

"""One way to drive Chromium and Firefox, for tests that are to run in both."""

import os
from contextlib import contextmanager
from urllib.parse import urljoin

from playwright.sync_api import Error
from selenium import webdriver
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.keys import Keys

from tests.support.served import wait_until
from tests.support.servers import from_conda, program

_OFF = """
    app.normandy.enabled app.shield.optoutstudies.enabled app.update.auto app.update.enabled
    browser.newtabpage.enabled browser.region.update.enabled browser.search.update
    browser.safebrowsing.blockedURIs.enabled browser.safebrowsing.downloads.enabled
    browser.safebrowsing.malware.enabled browser.safebrowsing.phishing.enabled
    browser.topsites.contile.enabled datareporting.healthreport.uploadEnabled
    datareporting.policy.dataSubmissionEnabled datareporting.usage.uploadEnabled
    dom.push.connection.enabled extensions.blocklist.enabled extensions.getAddons.cache.enabled
    extensions.systemAddon.update.enabled extensions.update.enabled media.gmp-manager.updateEnabled
    network.captive-portal-service.enabled network.connectivity-service.enabled
    network.prefetch-next toolkit.telemetry.enabled toolkit.telemetry.unified
"""
_PREFERENCES = dict.fromkeys(_OFF.split(), False) | {
    "browser.region.network.url": "",
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    # Whatever is left can look up no host.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
}


@contextmanager
def firefox():
    """Debian's Firefox. Selenium is given both programs, so it fetches and reports nothing."""
    options = webdriver.FirefoxOptions()
    options.binary_location = str(program("firefox-esr", "firefox-esr", "fonts-dejavu-core"))
    options.add_argument("-headless")
    for name, value in _PREFERENCES.items():
        options.set_preference(name, value)
    driver = from_conda("geckodriver", "0.37.1", "geckodriver")
    # Without the variable, a release of Firefox ignores `services.settings.server`.
    variables = os.environ | {"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}
    with webdriver.Firefox(
        options, webdriver.FirefoxService(str(driver), env=variables)
    ) as browser:
        yield browser


class Tab:
    """Reads and uses a page. A subclass gives `go`, `run`, `drag`, `type` and `resize`."""

    def each(self, selector, expression, text=""):
        """Evaluate an expression of `e` for the matching elements that have the text."""
        found = "[...document.querySelectorAll(selector)].filter(e => e.textContent.includes(text))"
        return self.run(f"([selector, text]) => {found}.map(e => {expression})", [selector, text])

    def boxes(self, selector, text=""):
        return self.each(selector, "e.getBoundingClientRect().toJSON()", text)

    def texts(self, selector):
        return self.each(selector, "e.textContent.trim()")

    def wait_for(self, selector, text="", count=1):
        """Return the first one's box, once so many elements match."""

        def matching():
            # Firefox answers None while it leaves a page.
            found = self.boxes(selector, text) or []
            return found if len(found) == count else None

        return wait_until(matching, 30)[0]

    def click(self, selector, text=""):
        """Click with the mouse, so an element that is covered or out of sight is missed."""
        box = self.wait_for(selector, text)
        middle = round(box["x"] + box["width"] / 2), round(box["y"] + box["height"] / 2)
        self.drag(middle, middle)

    def press_enter_on(self, selector):
        self.wait_for(selector)
        self.each(selector, "e.focus()")
        self.type("\n")


class ChromiumTab(Tab):
    def __init__(self, page):
        self._page = page

    def go(self, address):
        self._page.goto(address)

    def run(self, function, argument=None):
        try:
            return self._page.evaluate(function, argument)
        except Error as error:
            if "context was destroyed" not in error.message:
                raise
            return self.run(function, argument)

    def drag(self, start, end):
        mouse = self._page.mouse
        mouse.move(*start)
        mouse.down()
        mouse.move(*end)
        mouse.up()

    def type(self, text):
        self._page.keyboard.type(text)

    def resize(self, width, height):
        self._page.set_viewport_size({"width": width, "height": height})


class FirefoxTab(Tab):
    def __init__(self, driver, origin):
        self._driver, self._origin = driver, origin

    def go(self, address):
        self._driver.get(urljoin(self._origin, address))

    def run(self, function, argument=None):
        return self._driver.execute_script(f"return ({function})(arguments[0])", argument)

    def drag(self, start, end):
        actions = ActionBuilder(self._driver, duration=0)
        pointer = actions.pointer_action
        pointer.move_to_location(*start).pointer_down().move_to_location(*end).pointer_up()
        actions.perform()

    def type(self, text):
        webdriver.ActionChains(self._driver).send_keys(text.replace("\n", Keys.ENTER)).perform()

    def resize(self, width, height):
        """Firefox's window is never under 500 pixels wide."""
        self._driver.set_window_size(width, height)

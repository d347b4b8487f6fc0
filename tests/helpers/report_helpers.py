"""Headless Chromium on local files, and a run that is simple enough to check its pictures by hand."""

import json
import os
import shutil

from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait
from trace_helpers import Sketch

# No request of the browser's own, either.
FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--window-size=1200,1000"),
)
PATIENCE_S = 60


def stalled_run(region="solve"):
    """Two ranks, 8 iterations of 10 ms work and a 1 ms message. In iteration 4, from 44 ms, rank 0 takes 50 ms."""
    run, now = Sketch(ranks=2), 0
    for iteration in range(8):
        ready = now + (50 if iteration == 4 else 10)
        run[0].region(region, now, ready).send(1, ready, ready + 1, nbytes=100)
        run[1].region(region, now, now + 10).recv(0, now + 10, ready + 1)
        now = ready + 1
    return run.trace()


def programs():
    """The browser and its driver, or None if either is absent."""
    browser = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    driver = shutil.which("chromedriver")
    return (browser, driver) if browser and driver else None


class Browser:
    def __init__(self, profile_folder):
        options = webdriver.ChromeOptions()
        options.binary_location, driver = programs()
        for flag in (*FLAGS, f"--user-data-dir={profile_folder}"):
            options.add_argument(flag)
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.driver = webdriver.Chrome(options, webdriver.ChromeService(driver))
        self.driver.get("about:blank")

    def open(self, page):
        self.complaints(), self.requests()
        self.driver.get(page.resolve().as_uri())
        self._until("return document.body.dataset.ready")

    def resize(self, width, height, *, touch=False):
        """Call it before `open`."""
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": touch}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        self.driver.execute_cdp_cmd("Emulation.setTouchEmulationEnabled", {"enabled": touch})

    def touch(self, element, *steps):
        """Fingers land, move and lift. Each step has every finger's x and y, from the element's top left corner."""
        box = self.driver.execute_script("return arguments[0].getBoundingClientRect()", element)
        kinds = ["touchStart", *["touchMove"] * (len(steps) - 1), "touchEnd"]
        for kind, step in zip(kinds, [*steps, []], strict=True):
            points = [{"x": box["x"] + x, "y": box["y"] + y, "id": at} for at, (x, y) in enumerate(step)]
            self.driver.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    def _until(self, script):
        WebDriverWait(self.driver, PATIENCE_S, 0.02).until(lambda driver: driver.execute_script(script))

    def complaints(self):
        """What the console has gained."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def requests(self):
        """What has been asked for since the last call, other than the data that is in the page itself."""
        messages = (json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance"))
        urls = (each["params"]["request"]["url"] for each in messages if each["method"] == "Network.requestWillBeSent")
        return [url for url in urls if not url.startswith("data:")]

    def find(self, selector):
        found = self.driver.find_element(By.CSS_SELECTOR, selector)
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", found)
        return found

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((each) => each.textContent.trim())"
        return self.driver.execute_script(script, selector)

    def view(self, section):
        """What a section's timeline shows, once it is drawn."""
        self._until("return !document.querySelector('[aria-busy=true]')")
        return json.loads(self.driver.find_element(By.CSS_SELECTOR, f"{section} .timeline").get_attribute("data-view"))

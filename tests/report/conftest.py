import os

import pytest
from report_helpers import Browser, programs


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    if not programs():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium or chromedriver is not on the PATH")
    browser = Browser(tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.driver.quit()


@pytest.fixture
def browse(chromium):
    """Opens a page. When the test is over, it must have logged nothing and asked for nothing but itself."""
    opened = []

    def check():
        if opened:
            assert chromium.complaints() == []
            assert chromium.requests() == [opened.pop().resolve().as_uri()]

    def browse(page, *, phone=False):
        check()
        chromium.resize(*((390, 720) if phone else (1280, 800)), touch=phone)
        chromium.open(page)
        opened.append(page)
        return chromium

    yield browse
    check()

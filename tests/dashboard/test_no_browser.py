import pytest

from tests.support.programs import browser


@pytest.fixture
def without_browser(monkeypatch):
    monkeypatch.setattr(browser, "NAMES", ("no-such-browser",))


def test_without_a_browser_the_skip_says_what_to_install(without_browser, request):
    with pytest.raises(pytest.skip.Exception, match="sudo apt-get install chromium"):
        request.getfixturevalue("chromium")

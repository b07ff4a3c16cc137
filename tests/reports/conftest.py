import pytest

from tests.support.report import LAPTOP


@pytest.fixture
def page(browser):
    """A page on a laptop's screen. An error in any of its scripts fails the test."""
    with browser.new_context(viewport=LAPTOP, has_touch=True) as context:
        errors = []
        context.on("weberror", lambda error: errors.append(error.error.stack))
        context.set_default_timeout(20_000)
        yield context.new_page()
    assert not errors

"""The manual's examples run, and its pictures come from them."""

import matplotlib.pyplot as plt
import pytest

from docs.make_images import PAGES, ROOT, run_page


@pytest.fixture(autouse=True)
def no_windows():
    plt.switch_backend("agg")
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_the_examples_run(page):
    def check(figure, path):
        assert path.is_file(), "run docs/make_images.py"
        figure.draw_without_rendering()

    run_page(page, check)

import re
import runpy
from pathlib import Path

import pytest
from matplotlib import pyplot

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
WITH_SNIPPETS = [page for page in PAGES if "```python" in page.read_text("utf-8")]


@pytest.fixture(autouse=True)
def _draw_off_screen():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


@pytest.mark.parametrize("page", WITH_SNIPPETS, ids=lambda page: page.name)
def test_the_snippets_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for snippet in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        if "import cv2" in snippet:
            pytest.importorskip("cv2")
        exec(snippet, names)
    assert "lf" in names


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda example: example.name)
def test_the_examples_run(example, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.argv", [str(example), str(tmp_path / "picture.png")])
    runpy.run_path(str(example))
    assert (tmp_path / "picture.png").stat().st_size > 1000

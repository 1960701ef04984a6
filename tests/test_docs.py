"""The Python examples of the README and docs run, and print what they show."""

import doctest
import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [
    p
    for p in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if "```py" in p.read_text("utf-8")
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scope = {"__name__": "__main__"}
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for language, code in re.findall(r"```(python|pycon)\n(.*?)```", page.read_text("utf-8"), re.S):
        if language == "python":
            exec(compile(code, page.name, "exec"), scope)
        else:
            example = doctest.DocTestParser().get_doctest(code, scope, page.name, page.name, 0)
            assert runner.run(example, clear_globs=False).failed == 0
            scope = example.globs


def test_the_reference_is_current():
    made = runpy.run_path(str(ROOT / "docs" / "make_api.py"))["page"]()
    assert made == (ROOT / "docs" / "api.md").read_text("utf-8"), "Run python docs/make_api.py."


def test_links_lead_somewhere_and_every_page_has_one():
    pages = [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
    targets = {
        (page.parent / link).resolve()
        for page in pages
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    }
    assert [target for target in targets if not target.exists()] == []
    assert [page for page in pages[1:] if page.resolve() not in targets] == []

import re
from pathlib import Path

import pytest

from physfusion_ros.reference_pages import pages
from physfusion_ros.schema import parse
from physfusion_ros.settings import Settings, read_parameters

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize("name", pages())
def test_the_reference_pages_are_current(name):
    assert (ROOT / "docs" / name).read_text() == pages()[name]


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda x: x.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_example_parameters_are_the_defaults():
    assert parse(Settings, read_parameters(ROOT / "config/usv.yaml")) == Settings()

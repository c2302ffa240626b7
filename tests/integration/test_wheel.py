import re
import sys
import zipfile

from tests.utils.project import TemporaryProject
from tests.utils.tiny_models import ROOT


def test_init_from_wheel_matches_init_from_checkout(tmp_path):
    TemporaryProject(ROOT).run(
        sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    site = TemporaryProject(tmp_path / "site")
    assert str(site.root) in site.run("python", "-c", "import hinting; print(hinting.__file__)")
    site.run("python", "-m", "hinting", "init", tmp_path / "from_wheel")
    TemporaryProject(ROOT).run("python", "-m", "hinting", "init", tmp_path / "from_checkout")

    projects = [TemporaryProject(tmp_path / name) for name in ("from_wheel", "from_checkout")]
    first, second = (project.run("git", "ls-tree", "-r", "HEAD") for project in projects)
    assert first == second
    assert "hinting/human_eval/template.html" in first
    readme = (projects[0].root / "README.md").read_text(encoding="utf-8")
    links = re.findall(r"\]\((?!https:)(.+?)\)", readme)
    assert "params.yaml" in links
    assert [link for link in links if not (projects[0].root / link).exists()] == []

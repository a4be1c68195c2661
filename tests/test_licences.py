"""The notices that the libraries inside the compiled core ask for."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PROJECT = (ROOT / "pyproject.toml").read_text("utf-8")


def shipped():
    patterns = re.findall(r'"(.+?)"', re.search(r"license-files = \[(.+?)\]", PROJECT, re.S)[1])
    return {path.name: path.read_text("utf-8") for each in patterns for path in ROOT.glob(each)}


def test_the_wheel_has_the_notice_of_pybind11():
    for part in ("Wenzel Jakob", "Redistributions in binary form", "POSSIBILITY OF SUCH DAMAGE"):
        assert part in shipped()["pybind11.txt"]


def test_the_wheel_points_to_the_source_of_the_eigen_that_it_is_built_with():
    pinned, notice = re.search(r"eigency==([\d.]+)", PROJECT)[1], shipped()["eigen.txt"]
    assert "https://mozilla.org/MPL/2.0/" in notice
    assert f"libeigen/eigen/-/tree/{pinned.rpartition('.')[0]}\n" in notice
    assert f"eigency/{pinned}/" in notice


def test_every_way_to_build_takes_the_same_eigen():
    builds = PROJECT + "".join((ROOT / name).read_text() for name in ("CMakeLists.txt", "Makefile"))
    assert len(set(re.findall(r"eigency(?:==|-)([\d.]+)", builds))) == 1

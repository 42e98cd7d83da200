"""textnn with only what prediction needs. It is the same package under the same name, so that
either install replaces the other, and its version ends in +predict."""

import re
import shutil
import sys
from configparser import ConfigParser
from importlib import import_module
from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.sdist import sdist

# The package and its setup.cfg are in the parent folder, or in whole/ of a source distribution.
ROOT = "whole" if Path("whole").is_dir() else ".."

whole = ConfigParser()
whole.read(f"{ROOT}/setup.cfg", "utf-8")
sys.path.insert(0, ROOT)
textnn = import_module("textnn")  # which loads no library until one is needed


class SelfContained(sdist):
    """Copies the sources into whole/, since an archive cannot hold paths above its own folder."""

    def make_release_tree(self, base_dir: str, files: list[str]) -> None:
        super().make_release_tree(base_dir, [name for name in files if not name.startswith(ROOT)])
        copy, caches = Path(base_dir, "whole"), shutil.ignore_patterns("__pycache__")
        shutil.copytree(f"{ROOT}/textnn", copy / "textnn", ignore=caches)
        shutil.copy(f"{ROOT}/setup.cfg", copy)


def lines(text: str) -> list[str]:
    return [line for line in text.splitlines() if line]


def extra(requirement: str) -> str | None:
    name = re.split(r"[^\w-]", requirement)[0]
    return textnn.EXTRA_OF.get({"scikit-learn": "sklearn"}.get(name, name))


requirements = lines(whole["options"]["install_requires"])
extras = {name: lines(whole["options.extras_require"][name]) for name in ("serve", "s3", "cluster")}
extras |= {name: [r for r in requirements if extra(r) == name] for name in ("encoder", "parquet")}

setup(
    name=whole["metadata"]["name"],
    version=f"{textnn.__version__}+predict",
    description=whole["metadata"]["description"],
    python_requires=whole["options"]["python_requires"],
    packages=find_packages(ROOT, include=["textnn*"]),
    package_dir={"textnn": f"{ROOT}/textnn"},
    package_data={name: ends.split(", ") for name, ends in whole["options.package_data"].items()},
    entry_points={group: lines(text) for group, text in whole["options.entry_points"].items()},
    install_requires=[r for r in requirements if not extra(r)],
    extras_require=extras | {"full": [r for r in requirements if extra(r)]},
    cmdclass={"sdist": SelfContained},
)

"""textnn with only what prediction needs. It is the same package under the same name, so that
either install replaces the other, and its version ends in +predict."""

import re
import sys
from configparser import ConfigParser
from importlib import import_module

from setuptools import find_packages, setup

whole = ConfigParser()
whole.read("../setup.cfg", "utf-8")
sys.path.insert(0, "..")
textnn = import_module("textnn")  # which loads no library until one is needed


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
    packages=find_packages("..", include=["textnn*"]),
    package_dir={"textnn": "../textnn"},
    package_data={name: ends.split(", ") for name, ends in whole["options.package_data"].items()},
    entry_points={group: lines(text) for group, text in whole["options.entry_points"].items()},
    install_requires=[r for r in requirements if not extra(r)],
    extras_require=extras | {"full": [r for r in requirements if extra(r)]},
)

"""An install that lacks the optional libraries. .ci/small-install tries a real one."""

import re
import subprocess
import sys

from conftest import FORMATS, ROOT

from textnn.support.errors import EXTRA_OF

WITHOUT_EXTRAS = """
import pickle, pydoc, sys
from importlib.machinery import PathFinder
from pathlib import Path
import pytest

find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name in sys.argv[3:] else find(name, *rest)
import textnn
from click.testing import CliRunner
from textnn.cli import COMMANDS, main

Path("formats").symlink_to(sys.argv[2])
for name in ("a.txt", "a.parquet"):
    Path(name).write_text("my card")
plain, encoded = "formats/2/multiclass.textnn", "formats/2/encoded.textnn"
hints = {
    "full": "`pip install .` in a clone",
    "encoder": "pip install onnx onnxruntime tokenizers",
    "parquet": "pip install pyarrow",
    "serve": "pip install prometheus_client pydantic starlette uvicorn",
}
for line, extra in {
    **{f"{command} --help": None for command in COMMANDS},
    f"predict a.txt -m {plain} -o a.xlsx": None,
    f"predict a.txt -m {encoded} --use-encoder never": None,
    f"explain a.txt -m {plain}": None,
    f"survey a.txt -m {sys.argv[1]}": None,
    f"survey a.txt -m {sys.argv[1]} --report a.html": "full",
    f"vectorize a.txt -m {plain} -o a.npy": None,
    f"shrink -m {plain} --size 30kB": None,
    f"info {encoded}": None,
    "embed a.txt": "full",
    "train a.txt": "full",
    "audit a.txt": "full",
    "neighbors the --vectors formats/2/vectors.bin": "full",
    f"evaluate a.txt -m {plain}": "full",
    f"predict a.txt -m {encoded}": "encoder",
    f"predict a.parquet -m {plain}": "parquet",
    f"predict a.txt -m {plain} -o out/ --format parquet": "parquet",
    f"serve -m {plain}": "serve",
}.items():
    done = CliRunner().invoke(main, line, catch_exceptions=False)
    assert hints[extra] in done.stderr if extra else not done.exit_code, line

from textnn import *
assert load is textnn.load and "least_sure(" in pydoc.plain(pydoc.render_doc(textnn))

for extra, call in (
    ("full", lambda: textnn.train),
    ("full", lambda: pickle.loads(Path("formats/1/estimator.pickle").read_bytes())),
    ("encoder", lambda: textnn.load(encoded)),
    ("parquet", lambda: textnn.explain(textnn.load(plain), Path("a.parquet"))),
):
    with pytest.raises(textnn.TextnnError, match=hints[extra]):
        call()
"""


def test_what_needs_more_says_what_to_install_and_the_rest_works(tmp_path, model_path):
    command = [sys.executable, "-c", WITHOUT_EXTRAS, model_path, FORMATS, *EXTRA_OF]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_nothing_says_to_install_textnn_by_name():
    """That would fetch somebody else's package."""
    sources = [*ROOT.glob("textnn/**/*.py"), *ROOT.glob("docs/*.md"), *ROOT.glob(".ci/*")]
    by_name = re.compile(r"textnn\[|pip install (-\S+ )*['\"]?textnn")
    assert [p for p in [ROOT / "README.md", *sources] if by_name.search(p.read_text("utf-8"))] == []

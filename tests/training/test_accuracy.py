"""Guards the defaults on two public sets, where they lie beside the checkout."""

import json

import pytest
from conftest import ROOT

PUBLIC = ROOT.parent / "shared/data"


@pytest.mark.skipif(not PUBLIC.is_dir(), reason="the public data sets are not there")
@pytest.mark.parametrize(("name", "floor"), [("banking77", 0.924), ("sst2", 0.82)])
def test_accuracy_and_calibration_with_no_options(cli, name, floor):
    cli("train", PUBLIC / name / "train.tsv.xz")
    scores = json.loads(cli("evaluate", PUBLIC / name / "test.tsv.xz", "--json").stdout)
    assert scores["accuracy"] >= floor
    if name == "banking77":  # sst2's test rows are easier than its training rows
        assert scores["calibration_error"] <= 0.03

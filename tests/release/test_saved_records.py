"""Frozen records and model files of version 2 answer as they did."""

import pickle

import pytest

import mlpselect as ms
from release.answers import FROZEN, read_frozen
from release.test_saved import assert_answers

RECORDS = read_frozen("records/expected.json.gz")


@pytest.mark.parametrize("name", RECORDS["files"])
def test_records_and_files_of_version_2_answer_as_they_did(name):
    if name.endswith(".model"):
        assert read_frozen(f"records/{name}").startswith(b"mlpselect model 2\n")
        result = ms.load(FROZEN / "records" / name)
    else:
        result = pickle.loads(read_frozen(f"records/{name}"))
    assert_answers(result, RECORDS["files"][name], RECORDS["members"])
    assert repr(result)

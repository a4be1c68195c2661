import errno
import logging
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import mlpselect as ms
from made_up import curved
from mlpselect._runner import pieces as cutting
from mlpselect._runner.plans import Job
from runs import every_bit, small_selection, start_python, wait_until

pytestmark = pytest.mark.usefixtures("quiet")
VERSION_1 = Path(__file__).with_name("checkpoint-1")
FIVE_POINTS = [0, 1, 2, 3, 4], [0.1, 1.3, 1.8, 3.4, 3.9]


@pytest.fixture
def fitted(monkeypatch):
    """The pieces that go to the core."""
    seen, call = [], Job.run

    def counting(pieces, threads, poll):
        seen.extend(pieces)
        return call(pieces, threads, poll)

    counting.__qualname__, counting.__module__ = "Job.run", Job.__module__  # so that it pickles
    monkeypatch.setattr(Job, "run", staticmethod(counting))
    return seen


def pieces_in(folder):
    return sorted(folder.rglob("*.piece"))


@pytest.mark.parametrize("options", [{}, {"prior": "evidence", "starts": 2}], ids=str)
def test_a_rerun_fits_nothing_and_gives_the_same_result(tmp_path, fitted, caplog, options):
    expected = every_bit(small_selection(**options))
    assert every_bit(small_selection(checkpoint=tmp_path, **options)) == expected
    fitted.clear()
    with caplog.at_level(logging.INFO, "mlpselect"):
        again = small_selection(checkpoint=tmp_path, threads=2, **options)
    assert not fitted
    assert every_bit(again) == expected
    assert "reused 4 of 4 pieces" in caplog.text


def test_work_from_an_executor_or_with_fewer_candidates_is_reused(tmp_path, fitted):
    with ThreadPoolExecutor(2) as pool:
        small_selection(checkpoint=tmp_path, executor=pool, confirm=False)
    fitted.clear()
    small_selection(candidates=range(5), checkpoint=tmp_path, confirm=False)
    assert {piece.record["settings"]["hidden"] for piece in fitted} == {(4,)}


def test_a_killed_run_resumes_with_all_that_it_had_finished(tmp_path, fitted):
    script = "import runs, sys; runs.small_selection(200, checkpoint=sys.argv[1]); input()"
    with start_python("-c", script, tmp_path, stdin=-1) as process:
        wait_until(lambda: len(pieces_in(tmp_path)) > 6)
        process.send_signal(signal.SIGKILL)
    kept = len(pieces_in(tmp_path))
    resumed = small_selection(200, checkpoint=tmp_path)
    assert len(fitted) == len(pieces_in(tmp_path)) - kept
    assert every_bit(resumed) == every_bit(small_selection(200))


@pytest.mark.parametrize(
    "other", [{"table_seed": 1}, {"seed": 1}, {"decay": 0.02}, {"activation": "logistic"}], ids=str
)
def test_work_for_other_data_or_options_is_not_reused(tmp_path, caplog, other):
    small_selection(candidates=[1, 2], checkpoint=tmp_path)
    with caplog.at_level(logging.INFO, "mlpselect"):
        second = small_selection(candidates=[1, 2], checkpoint=tmp_path, **other)
    assert every_bit(second) == every_bit(small_selection(candidates=[1, 2], **other))
    assert "for other data or options" in caplog.text
    assert "reused" not in caplog.text


def test_work_from_another_build_is_not_reused(tmp_path, fitted, monkeypatch, caplog):
    ms.fit(*curved(), 1, checkpoint=tmp_path)
    monkeypatch.setattr(cutting, "core_build", lambda: "avx2-later")
    with caplog.at_level(logging.INFO, "mlpselect"):
        ms.fit(*curved(), 1, checkpoint=tmp_path)
    assert len(fitted) == 2
    assert "from another build" in caplog.text


def test_a_damaged_piece_costs_only_itself(tmp_path, fitted):
    expected = every_bit(small_selection(checkpoint=tmp_path))
    torn, empty, altered, misnamed, sound, *_ = pieces_in(tmp_path)
    torn.write_bytes(torn.read_bytes()[:200])
    empty.write_bytes(b"")
    altered.write_bytes(altered.read_bytes().replace(b'"at":0', b'"at":1'))
    shutil.copy(sound, misnamed)
    fitted.clear()
    with pytest.warns(ms.RunWarning, match="damaged piece"):
        assert every_bit(small_selection(checkpoint=tmp_path)) == expected
    assert len(fitted) == 4
    small_selection(checkpoint=tmp_path)
    assert len(fitted) == 4


def test_a_full_disk_is_reported_once_and_the_result_returned(tmp_path, monkeypatch):
    def no_space(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "replace", no_space)
    with pytest.warns(ms.RunWarning, match="No space left") as caught:
        selection = small_selection(checkpoint=tmp_path)
    assert sum(each.category is ms.RunWarning for each in caught) == 1
    assert every_bit(selection) == every_bit(small_selection())
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_an_unwritable_folder_is_refused_before_any_work(tmp_path, fitted):
    (tmp_path / "file").touch()
    with pytest.raises(ms.InputError, match=r"checkpoint '.*file' cannot be written"):
        small_selection(checkpoint=tmp_path / "file")
    assert not fitted


def test_runs_at_the_same_time_can_share_a_folder(tmp_path, fitted):
    def run(seed):
        return every_bit(small_selection(40, range(3), table_seed=seed, checkpoint=tmp_path))

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(run, [0, 1, 0, 1]))
    fitted.clear()
    assert results == [run(0), run(1)] * 2
    assert not fitted


def test_an_assessment_and_an_elimination_resume_from_one_folder(tmp_path, fitted):
    def run(folder):
        (X, Y), options = curved(50), {"starts": 4, "repeats": 1, "threads": 1}
        assessment = ms.assess(X, Y, range(3), outer_folds=2, checkpoint=folder, **options)
        elimination = ms.eliminate_inputs(X, Y, 1, checkpoint=folder, **options)
        return assessment.to_frame().to_csv(), elimination.to_frame().to_csv()

    expected = run(None)
    assert run(tmp_path) == expected
    fitted.clear()
    assert run(tmp_path) == expected
    assert not fitted


def test_a_version_1_checkpoint_opens_and_is_left_whole(tmp_path):
    def contents(folder):
        return {path.relative_to(folder): path.read_bytes() for path in pieces_in(folder)}

    shutil.copytree(VERSION_1, tmp_path, dirs_exist_ok=True)
    resumed, anew = (
        ms.select(*FIVE_POINTS, [0], decay=0, confirm=False, checkpoint=folder).recommended
        for folder in (tmp_path, None)
    )
    assert resumed.u == anew.u
    assert contents(VERSION_1).items() <= contents(tmp_path).items()

"""The owner of output folders, cut off at every step."""

import itertools
import os
import shutil
from pathlib import Path

import pytest

from keensight.core.errors import KeensightError
from keensight.io.atomic import write_atomically
from keensight.io.outputs import OutputFolder

NAMES = ("bag", "report.html", "metrics.json")
FILES = ("bag/a.mcap", "report.html", "metrics.json")


def run(folder, text, files=FILES, command="job", **options):
    with OutputFolder(folder, command, NAMES, **{"overwrite": True} | options) as out:
        out.check(identity=text)
        out.begin(text, growing=files)
        for name in files:
            write_atomically(out.work / name, text.encode())
        out.commit()


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and ".keensight" not in str(file))
    return {file.relative_to(folder).as_posix(): file.read_text() for file in files}


def killed_at(step, work):
    """Whether a child that dies at its nth rename or deletion did so before the work was done."""
    if not (child := os.fork()):
        calls = itertools.count()

        def dying(call):
            return lambda *arguments, **options: os._exit(9) if next(calls) == step else call(*arguments, **options)

        Path.replace, Path.unlink = dying(Path.replace), dying(Path.unlink)
        try:
            work()
        finally:
            os._exit(0)
    return os.waitpid(child, 0)[1] != 0


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("replacing", [False, True])
def test_a_kill_at_any_step_loses_nothing_and_the_same_command_ends_well(replacing, tmp_path):
    for step in itertools.count():
        folder = tmp_path / str(step)
        if replacing:
            run(folder, "old")
            (folder / "bag/notes.txt").write_text("mine")
        write_atomically(folder / "mine.txt", b"mine")
        before = contents(folder)
        if not killed_at(step, lambda: run(folder, "new", overwrite=replacing)):  # noqa: B023
            break
        with OutputFolder(folder, "job", NAMES, overwrite=False) as out:  # any next command finishes a commit
            unfinished = out.unfinished()
        new = before | dict.fromkeys(FILES, "new")
        assert contents(folder) in (before, new) or not replacing
        if unfinished or contents(folder) != new:
            run(folder, "new", overwrite=replacing)
        assert contents(folder) == new
    assert step > 8


def test_only_our_own_unchanged_files_are_replaced(tmp_path):
    run(tmp_path / "a", "old")
    with pytest.raises(KeensightError, match="--overwrite"):
        run(tmp_path / "a", "new", overwrite=False)
    shutil.copytree(tmp_path / "a", tmp_path / "copy")
    run(tmp_path / "copy", "new", FILES[1:])
    assert contents(tmp_path / "copy") == dict.fromkeys(FILES[1:], "new") and not (tmp_path / "copy/bag").exists()
    with pytest.raises(KeensightError, match="both an input and a result"):
        run(tmp_path / "a", "new", inputs=[tmp_path / "a/bag/a.mcap"])
    (tmp_path / "a/report.html").write_text("old, with my notes")
    with pytest.raises(KeensightError, match="changed since"):
        run(tmp_path / "a", "new")
    assert contents(tmp_path / "a")["metrics.json"] == "old"


@pytest.mark.parametrize("name", ["bag/photo.jpg", "report.html", "metrics.json"])
def test_a_users_file_of_the_same_name_is_refused(name, tmp_path):
    write_atomically(tmp_path / name, b'{"mine": 1}')
    with pytest.raises(KeensightError, match="not written by Keensight"):
        run(tmp_path, "new")
    assert list(contents(tmp_path)) == [name] and not (tmp_path / ".keensight").exists()


def test_a_second_run_and_a_file_are_refused(tmp_path):
    with OutputFolder(tmp_path / "a/b", "job", NAMES, overwrite=True), pytest.raises(KeensightError, match="Another"):
        run(tmp_path / "a/b", "new", command="other")
    assert not (tmp_path / "a").exists()
    (tmp_path / "a").touch()
    with pytest.raises(KeensightError, match="is a file"):
        run(tmp_path / "a", "new")

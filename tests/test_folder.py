import errno
import hashlib
import itertools
import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from regx.errors import RegxError
from regx.output import folder, ownership
from regx.output.folder import check_writable, publish, write_new

OLD = {"cv/a.csv": b"old", "cv/stale.png": b"old", "paths/a.csv": b"old", "report.html": b"old"}
NEW = {"cv/a.csv": b"new", "paths/a.csv": b"new", "stability/a.csv": b"new", "report.html": b"new"}
MINE = {"cv/notes.txt": b"mine", "cv/drafts/one.txt": b"mine", "notes.txt": b"mine"}

# Sends itself SIGKILL just before the n-th change to the disk. A fork for each n saves start-up.
KILLER = """
import itertools, os, signal, sys
from pathlib import Path
from regx.output import folder

CHANGES = {"open", "os.rename", "os.remove", "os.rmdir", "os.mkdir"}

def die_at(step):
    steps = itertools.count()
    def hook(event, args):
        if event in CHANGES and (event != "open" or args[1] == "x") and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)
    sys.addaudithook(hook)

for step, line in enumerate(sys.stdin):
    if (child := os.fork()) == 0:
        die_at(step)
        eval(sys.argv[1], vars(folder), {"out": Path(line.strip())})
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


def visible(out):
    return {key: data for key, data in everything(out).items() if "/." not in f"/{key}"}


def everything(out):
    return {p.relative_to(out).as_posix(): p.read_bytes() for p in out.rglob("*") if p.is_file()}


def put(out, files):
    for key, content in files.items():
        (out / key).parent.mkdir(parents=True, exist_ok=True)
        (out / key).write_bytes(content)


def earlier_run(out):
    publish(out, OLD)
    put(out, MINE)
    return out


def killed_runs(tmp_path, prepare, call):
    """Yield the folder left by a kill at each step of `call`, until it runs to its end."""
    command = [sys.executable, "-c", KILLER, call]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as p:
        for step in itertools.count():
            out = tmp_path / str(step)
            prepare(out)
            print(out, file=p.stdin, flush=True)
            code = int(p.stdout.readline())
            if code == 0:
                return
            assert code == -signal.SIGKILL
            yield out


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)


@pytest.fixture
def out(tmp_path):
    return earlier_run(tmp_path / "outputs" / "sales")


def test_a_rerun_drops_stale_files_and_keeps_the_users(out):
    publish(out, NEW)
    assert visible(out) == NEW | MINE
    assert not (out / folder.STAGING).exists()


def test_results_that_are_not_named_stay_and_are_still_regxs(out):
    publish(out, {"paths/b.csv": b"new", "report.md": b"new"})
    assert visible(out)["cv/a.csv"] == visible(out)["report.html"] == b"old"
    publish(out, NEW)
    assert visible(out) == NEW | MINE | {"report.md": b"new"}


def test_the_records_of_release_0_1_0_are_recognised(tmp_path):
    def record(*names):
        return json.dumps({name: [hashlib.sha256(b"old").hexdigest()] for name in names}).encode()

    records = {
        ".regx-files.json": record("report.html"),
        "cv/.regx-files.json": record("a.csv", "stale.png"),
        "paths/.regx-files.json": record("a.csv"),
        ".scored.csv.regx": record("scored.csv"),
    }
    put(tmp_path, OLD | MINE | records | {"scored.csv": b"old"})
    publish(tmp_path, NEW)
    write_new(tmp_path / "scored.csv", [b"new"])
    assert visible(tmp_path) == NEW | MINE | {"scored.csv": b"new"}


def test_an_edited_stale_file_is_kept(out):
    put(out, {"cv/stale.png": b"edited"})
    publish(out, NEW)
    assert visible(out) == NEW | MINE | {"cv/stale.png": b"edited"}


@pytest.mark.parametrize("key", ["cv/a.csv", "cv/stale.png", "stability/a.csv"])
def test_a_file_saved_while_the_results_are_written_is_kept(out, monkeypatch, key):
    monkeypatch.setattr(os, "fsync", lambda _: put(out, {key: b"late"}))
    with pytest.raises(RegxError, match=f"{key} .* will not be overwritten"):
        publish(out, NEW)
    assert visible(out) == OLD | MINE | {key: b"late"}


@pytest.mark.parametrize(
    ("key", "said"),
    [
        ("cv/a.csv", "has changed"),
        ("report.html", "has changed"),
        ("stability/a.csv", "not regx's own"),
        ("stability/a.csv/inner", "not regx's own"),
        ("stability", "not a folder"),
        (folder.STAGING, "not regx's own"),
        (f"cv/{ownership.RECORD}", "not regx's own"),
    ],
)
def test_a_clash_is_refused_before_anything_changes(out, key, said):
    put(out, {key: b"mine"})
    before = everything(out)
    with pytest.raises(RegxError, match=said):
        publish(out, NEW)
    assert everything(out) == before


def test_links_are_kept_and_never_followed(out, tmp_path):
    put(tmp_path, {"elsewhere/a.csv": b"old"})
    links = {"file": "elsewhere/a.csv", "folder": "elsewhere", "broken": "nothing"}
    for name, target in links.items():
        (out / "cv" / name).symlink_to(tmp_path / target)
    publish(out, NEW)
    assert all((out / "cv" / name).readlink() == tmp_path / to for name, to in links.items())
    (out / "duplicates").symlink_to(tmp_path / "elsewhere")
    for key in ("cv/file", "cv/broken", "duplicates/b.csv"):
        with pytest.raises(RegxError, match=r"is a link|not regx's own"):
            publish(out, {key: b"new"})
    assert everything(tmp_path / "elsewhere") == {"a.csv": b"old"}


def test_the_output_folder_may_be_a_link(out, tmp_path):
    (tmp_path / "link").symlink_to(out)
    publish(tmp_path / "link", NEW)
    assert visible(out) == NEW | MINE


def test_a_run_may_start_inside_the_folder_that_it_replaces(out, monkeypatch):
    monkeypatch.chdir(out / "cv")
    publish(Path(".."), NEW)
    assert visible(out) == NEW | MINE


def test_a_private_folder_stays_private(out):
    (out / "cv").chmod(0o700)
    publish(out, NEW)
    assert (out / "cv").stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("key", ["../a", "/a", "cv/../a", "cv/deep/a", ownership.RECORD])
def test_keys_cannot_leave_their_folder(tmp_path, key):
    with pytest.raises(ValueError, match="not <command>"):
        publish(tmp_path / "out", {key: b""})


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
@pytest.mark.parametrize("call", ["fsync", "rename", "mkdir"])
def test_a_failure_at_any_step_leaves_the_previous_results(tmp_path, call, error):
    real = getattr(os, call)
    for step in itertools.count():
        out, calls = earlier_run(tmp_path / str(step)), itertools.count()
        before = everything(out)

        def failing(*args, calls=calls, step=step):
            if (call != "mkdir" or not Path(args[0]).exists()) and next(calls) == step:
                raise error
            return real(*args)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(os, call, failing)
            try:
                publish(out, NEW)
                break
            except (RegxError, KeyboardInterrupt) as raised:
                assert raised is error or "free some space" in raised.hint
        assert everything(out) == before
    assert step > 1
    assert visible(out) == NEW | MINE


def test_after_a_kill_at_any_step_one_whole_run_remains(tmp_path):
    outcomes = []
    for out in killed_runs(tmp_path, earlier_run, f"publish(out, {NEW})"):
        check_writable(out, ["cv", "paths", "report.html"])
        assert not (out / folder.STAGING).exists()
        outcomes.append([OLD | MINE, NEW | MINE].index(visible(out)))
        publish(out, NEW)
        assert visible(out) == NEW | MINE
    assert outcomes == sorted(outcomes)
    assert set(outcomes) == {0, 1}


def test_a_kill_never_mixes_two_runs_or_moves_the_users_files(tmp_path):
    for out in killed_runs(tmp_path, earlier_run, f"publish(out, {NEW})"):
        left = visible(out).items()
        assert MINE.items() <= left
        assert left <= (OLD | MINE).items() or left <= (NEW | MINE).items()


def test_a_kill_while_a_swap_is_undone_loses_nothing(tmp_path):
    def half_swapped(out):
        earlier_run(out)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(folder, "_recover", lambda _: None)
            patch.setattr(os, "fsync", lambda _: put(out, {"stability/a.csv": b"mine"}))
            with pytest.raises(RegxError):
                publish(out, {"cv/stale.png": b"old"} | NEW)  # one file is the same in both runs

    for out in killed_runs(tmp_path, half_swapped, "check_writable(out, [])"):
        check_writable(out, ["cv", "paths", "report.html"])
        assert visible(out) == OLD | MINE | {"stability/a.csv": b"mine"}


def test_runs_at_once_take_turns(out):
    runs = [dict.fromkeys(NEW, b"%d" % run) for run in range(6)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda files: publish(out, files), runs))
    assert visible(out) in [files | MINE for files in runs]


def test_a_run_does_not_wait_for_ever(out, monkeypatch):
    monkeypatch.setattr(folder, "LOCK_SECONDS", 0)
    with folder._locked(out), pytest.raises(RegxError, match="another process"):
        publish(out, NEW)


def test_the_early_check_creates_nothing(tmp_path):
    check_writable(tmp_path / "a" / "b", ["cv", "report.html"])
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("key", ["cv/a.csv", "cv/summary.json", "report.html", "stability"])
def test_the_early_check_foresees_a_clash(out, key):
    put(out, {key: b"mine"})
    check_writable(out, ["paths"])
    with pytest.raises(RegxError, match=key):
        check_writable(out, ["cv", "stability", "report.html"])


@pytest.mark.parametrize("below", ["", "deeper"])
def test_a_file_cannot_be_the_output_folder(out, below):
    with pytest.raises(RegxError, match=r"notes\.txt is not a folder"):
        check_writable(out / "notes.txt" / below, ["cv"])


@pytest.mark.parametrize("name", ["sales", "cv"])
def test_an_unwritable_folder_is_named(out, monkeypatch, name):
    before = everything(out)
    monkeypatch.setattr(os, "access", lambda path, _: path.name != name)  # root ignores modes
    with pytest.raises(RegxError, match=f"{name} is not writable"):
        publish(out, NEW)
    assert everything(out) == before


def test_a_named_file_is_replaced_only_while_it_is_regxs(tmp_path):
    path = tmp_path / "new" / "scored.csv"
    write_new(path, [b"one"])
    write_new(path, iter([b"t", b"wo"]))
    assert path.read_bytes() == b"two"
    path.write_bytes(b"edited")
    with pytest.raises(RegxError, match="has changed"):
        write_new(path, [b"three"])
    assert path.read_bytes() == b"edited"


@pytest.mark.parametrize("name", ["notes.txt", "cv", "cv/a.csv", "notes.txt/below"])
def test_a_named_file_is_refused_before_any_work(out, name):
    chunks = iter([b"new"])
    with pytest.raises(RegxError):
        write_new(out / name, chunks)
    assert list(chunks) == [b"new"]


def test_a_named_file_in_a_command_folder_outlives_reruns(out):
    write_new(out / "cv" / "scored.csv", [b"one"])
    publish(out, NEW)
    assert visible(out)["cv/scored.csv"] == b"one"
    write_new(out / "cv" / "scored.csv", [b"two"])
    assert visible(out)["cv/scored.csv"] == b"two"


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_named_file_is_untouched_by_a_failed_write(tmp_path, error):
    def chunks():
        yield b"half"
        raise error

    write_new(tmp_path / "a.csv", [b"old"])
    before = everything(tmp_path)
    with pytest.raises((RegxError, KeyboardInterrupt)):
        write_new(tmp_path / "a.csv", chunks())
    assert everything(tmp_path) == before


def test_a_named_file_is_whole_and_replaceable_after_a_kill(tmp_path):
    def prepare(out):
        write_new(out / "a.csv", [b"old"])

    seen = set()
    for out in killed_runs(tmp_path, prepare, "write_new(out / 'a.csv', [b'n', b'ew'])"):
        seen.add((out / "a.csv").read_bytes())
        write_new(out / "a.csv", [b"next"])
        assert sorted(everything(out)) == [".a.csv.regx", "a.csv"]
    assert seen == {b"old", b"new"}


def test_a_write_in_progress_is_not_taken_for_an_abandoned_one(tmp_path):
    def chunks():
        yield b"slow"
        other = threading.Thread(target=write_new, args=(tmp_path / "b.csv", [b"quick"]))
        other.start()
        other.join()

    write_new(tmp_path / "a.csv", chunks())
    assert visible(tmp_path) == {"a.csv": b"slow", "b.csv": b"quick"}

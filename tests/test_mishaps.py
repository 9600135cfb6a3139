"""Full disks, kills, cut-off files and shared caches: a right result or one line, and no loss."""

import errno
import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from editsr_jax import EditSRRegressor, RuleClassifier
from editsr_jax.app.cli import main
from editsr_jax.compiling.cache import load_or_compile
from editsr_jax.files import write_atomically
from editsr_jax.networks.model import SHIPPED_WEIGHTS, load_weights
from editsr_jax.training.checkpoints import Position, open_checkpoints, restore, save

DATA = Path(__file__).parent / "data"
SQUARES = "x,y\n" + "".join(f"{k},{k * k}\n" for k in range(1, 13))


def test_a_full_disk_keeps_the_earlier_model_and_still_prints_the_law(
    write, tmp_path, capsys, monkeypatch
):
    table, saved = str(write(SQUARES)), tmp_path / "model.json"
    assert main(["fit", table, "--target", "x", "--save", str(saved)]) == 0
    earlier = saved.read_bytes()
    capsys.readouterr()

    def fail(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fail)
    assert main(["fit", table, "--target", "y", "--save", str(saved)]) == 1
    out, err = capsys.readouterr()
    assert out.endswith("y = x**2\n") and err.count("\n") == 1
    assert "No space left" in err and "model.json" in err
    assert saved.read_bytes() == earlier and len([*tmp_path.iterdir()]) == 2


def test_a_closed_pipe_is_no_error_and_loses_no_file(write, tmp_path, capsys, monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    saved, page = tmp_path / "model.json", tmp_path / "page.html"
    options = ["--target", "y", "--json", "--save", str(saved), "--report", str(page)]
    with os.fdopen(writer, "w", buffering=1) as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        assert main(["fit", str(write(SQUARES)), *options]) == 141
    assert saved.exists() and page.exists() and not capsys.readouterr().err


def test_a_kill_during_a_save_leaves_the_earlier_file(tmp_path):
    (path := tmp_path / "model.json").write_text("earlier")
    code = (
        "import os, pathlib, sys; from editsr_jax.files import write_atomically;"
        "os.fsync = lambda _: os._exit(9); write_atomically(pathlib.Path(sys.argv[1]), b'later')"
    )
    assert subprocess.run([sys.executable, "-c", code, path]).returncode == 9
    assert path.read_text() == "earlier"


def test_saving_again_keeps_a_file_private_and_a_link_a_link(tmp_path):
    (path := tmp_path / "model.json").touch(0o600)
    (link := tmp_path / "latest.json").symlink_to(path)
    write_atomically(link, b"later")
    assert link.is_symlink() and path.read_text() == "later"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_saving_to_a_pipe_writes_into_it(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    write_atomically(path, b"model")
    assert os.read(reader, 99) == b"model" and path.is_fifo()
    os.close(reader)


def test_rules_from_a_pipe_are_obeyed(write, capsys):
    reader, writer = os.pipe()
    os.write(writer, b"forbid $* pow $*\n")
    os.close(writer)
    options = ["--target", "y", "--max-evals", "500", "--rules", f"/dev/fd/{reader}"]
    assert main(["fit", str(write(SQUARES)), *options]) == 0
    assert "**" not in capsys.readouterr().out
    os.close(reader)


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.999])
@pytest.mark.parametrize(
    ("whole", "load"),
    [
        (DATA / "model_format_1.json", EditSRRegressor.load),
        (DATA / "rules-v1.model", RuleClassifier.load),
        (SHIPPED_WEIGHTS, load_weights),
    ],
)
def test_a_file_that_was_cut_off_is_refused(tmp_path, whole, load, share):
    content = whole.read_bytes()
    (tmp_path / "cut").write_bytes(content[: int(share * len(content))])
    with pytest.raises(ValueError, match="cut is not a whole"):
        load(tmp_path / "cut")


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_checkpoint_that_was_cut_off_is_named_and_the_one_before_it_restores(tmp_path):
    def resume():
        with open_checkpoints(tmp_path) as checkpoints:
            return restore(checkpoints, {"weights": np.zeros(999)})

    with open_checkpoints(tmp_path) as checkpoints:
        for step in (1, 2):
            save(checkpoints, {"weights": np.full(999, step)}, Position(step))
    for path in (tmp_path / "2").rglob("d/*"):
        path.write_bytes(path.read_bytes()[:40])
    with pytest.raises(ValueError, match="2 is damaged: delete that folder"):
        resume()
    shutil.rmtree(tmp_path / "2")
    state, position = resume()
    assert position.step == 1 and np.all(state["weights"] == 1)


def doubler(compilations):
    def programs():
        compilations.append(True)
        return {"double": (lambda x: 2 * x, (np.ones(3, "f"),))}

    return load_or_compile("doubler", [], programs)["double"]


def test_a_damaged_cache_is_compiled_again_and_then_used(monkeypatch, tmp_path):
    monkeypatch.setenv("EDITSR_CACHE", str(tmp_path))
    doubler(compilations := [])
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-99])
    for _ in range(2):
        assert doubler(compilations)(np.arange(3, dtype="f")).tolist() == [0, 2, 4]
    assert len(compilations) == 2


def test_a_cache_that_cannot_be_written_costs_only_time(monkeypatch, tmp_path, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("EDITSR_CACHE", str(tmp_path / "file" / "cache"))
    assert doubler([])(np.arange(3, dtype="f")).tolist() == [0, 2, 4]
    assert "Set EDITSR_CACHE" in caplog.text


def test_two_processes_may_share_a_cold_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("EDITSR_CACHE", str(tmp_path))
    code = (
        "import sys, numpy as np; from editsr_jax.compiling.cache import load_or_compile\n"
        "def programs():\n"
        "    print(flush=True), input()\n"  # Each waits until both have found the cache empty.
        "    return {'double': (lambda x: 2 * x, (np.ones(3, 'f'),))}\n"
        "print(load_or_compile('doubler', [], programs)['double'](np.ones(3, 'f')))"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([sys.executable, "-c", code], **pipes) for _ in range(2)]
    assert [process.stdout.readline() for process in processes] == ["\n"] * 2
    for process in processes:
        print(file=process.stdin, flush=True)
    assert [process.communicate()[0] for process in processes] == ["[2. 2. 2.]\n"] * 2
    doubler(compilations := [])
    assert not compilations and len([*tmp_path.iterdir()]) == 1

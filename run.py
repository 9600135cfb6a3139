"""Run a command in the project's own environment, which is set up on first use.

python run.py editsr fit examples/pendulum.csv --target period
python run.py pytest
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")


def set_up() -> None:
    wanted = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "requirements.txt"))
    stamp = ENVIRONMENT / "installed"
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"Setting up {ENVIRONMENT}. This takes a minute or two.", file=sys.stderr)
    venv.create(ENVIRONMENT, with_pip=True)
    install = ["-m", "pip", "install", "--quiet", "--editable", f"{ROOT}[dev]"]
    if subprocess.call([PROGRAMS / "python", *install], stdout=sys.stderr):
        sys.exit("The installation failed: see pip's message above.")
    stamp.write_bytes(wanted)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    set_up()
    try:
        sys.exit(subprocess.call([PROGRAMS / sys.argv[1], *sys.argv[2:]]))
    except FileNotFoundError:
        sys.exit(f"{PROGRAMS} has no command {sys.argv[1]!r}.")

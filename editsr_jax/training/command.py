"""The command line of `train.py`."""

import argparse
import logging
from pathlib import Path

import msgspec

from editsr_jax.training.config import read_config, with_steps
from editsr_jax.training.loop import train


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Train the networks. Run it again to resume.")
    parser.add_argument("--config", type=Path, required=True, help="a YAML file, as in configs/")
    parser.add_argument("--out", type=Path, help="folder for the run; default: runs/CONFIG")
    parser.add_argument("--steps", type=int, help="give each stage this many steps instead")
    options = parser.parse_args(arguments)
    if options.steps is not None and options.steps < 1:
        parser.error("--steps must be at least 1")
    try:
        config = read_config(options.config)
    except (OSError, msgspec.MsgspecError) as error:
        parser.exit(1, f"error: {options.config}: {error}\n")

    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S", force=True)
    logging.getLogger("editsr_jax").setLevel(logging.INFO)
    folder = options.out or Path("runs") / options.config.stem
    try:
        train(with_steps(config, options.steps) if options.steps else config, folder)
    except (OSError, FloatingPointError) as error:
        parser.exit(1, f"error: {error}\n")
    print(f"Wrote {folder / 'weights.msgpack'}")

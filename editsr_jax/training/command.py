"""The command line of `train.py`."""

import argparse
import logging
import math
from pathlib import Path

import jax
import joblib
import msgspec

from editsr_jax.training.config import read_config, with_steps
from editsr_jax.training.loop import WEIGHTS_FILE, train


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description="Train the networks. Run it again to resume.")
    add = parser.add_argument
    add("--config", type=Path, required=True, help="a YAML file, as in configs/")
    add("--out", type=Path, help="folder for the run; default: runs/CONFIG")
    add("--steps", type=int, help="give each stage this many steps instead")
    add("--minutes", type=float, default=math.inf, help="then save, write the weights and stop")
    add("--workers", type=int, default=joblib.cpu_count(), help="processes that make the data")
    add = parser.add_argument_group("several hosts", "Run the same command on each.").add_argument
    add("--distributed", action="store_true", help="find the others, on a TPU pod or under Slurm")
    add("--coordinator", metavar="HOST:PORT", help="elsewhere: where process 0 listens")
    add("--processes", type=int, help="with --coordinator: how many there are")
    add("--process", type=int, help="with --coordinator: this one's number, from 0")
    return parser


def _join_hosts(options: argparse.Namespace) -> None:
    if options.coordinator:
        jax.distributed.initialize(
            options.coordinator,
            options.processes,
            options.process,
            cluster_detection_method="deactivate",
            coordinator_bind_address=options.coordinator,  # JAX would listen on every interface.
        )
    elif options.distributed:
        jax.distributed.initialize()


def main(arguments: list[str] | None = None) -> None:
    parser = _parser()
    options = parser.parse_args(arguments)
    for name in ("steps", "minutes", "workers", "processes"):
        if (value := getattr(options, name)) is not None and not value > 0:
            parser.error(f"--{name} must be more than 0")
    if (options.coordinator, options.processes, options.process).count(None) in (1, 2):
        parser.error("--coordinator, --processes and --process go together")
    try:
        config = read_config(options.config)
    except (OSError, msgspec.MsgspecError) as error:
        parser.exit(1, f"error: {options.config}: {error}\n")

    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S", force=True)
    logging.getLogger("editsr_jax").setLevel(logging.INFO)
    logging.getLogger("absl").setLevel(logging.CRITICAL)  # Orbax logs what it also raises.
    folder = options.out or Path("runs") / options.config.stem
    config = with_steps(config, options.steps) if options.steps else config
    try:
        _join_hosts(options)
        outcome = train(config, folder, options.workers, options.minutes)
    except (OSError, ValueError, FloatingPointError) as error:
        parser.exit(1, f"error: {error}\n")
    print(f"Wrote {folder / WEIGHTS_FILE}")
    if not outcome.is_finished:
        print("The time is up. The same command goes on from here.")

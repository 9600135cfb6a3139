"""The command line of `evaluate.py rules`."""

import argparse


def add_to(parser: argparse.ArgumentParser) -> None:
    parser.description = __doc__

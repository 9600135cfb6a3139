"""The options of `editsr rules`."""

import argparse


def add_to(parser: argparse.ArgumentParser) -> None:
    parser.description = __doc__

"""What `editsr causes` does. A bad table is reported before JAX is imported."""

import sys
from argparse import Namespace
from dataclasses import fields

from editsr_jax.app.causes.checks import read_edges, searchable
from editsr_jax.app.causes.options import check_picture
from editsr_jax.app.reading.tables import Roles, read_measurements
from editsr_jax.causal.settings import CausalSettings
from editsr_jax.files import check_outputs
from editsr_jax.search.settings import Settings


def causes(options: Namespace) -> None:
    settings = CausalSettings(*(getattr(options, field.name) for field in fields(CausalSettings)))
    if options.max_time is not None and not options.laws:
        raise ValueError("--max-time is for each law: add --laws, or limit the graph by --rounds")
    law_settings = Settings(options.max_time, seed=options.seed) if options.laws else None
    check_outputs([options.file], [options.edges, options.graphml, options.picture])
    if options.picture:
        check_picture(options.picture)
    roles = Roles(targets=(), ignored=options.ignore)
    data = searchable(read_measurements(options.file, roles, options.sheet))
    edges = read_edges(options.known, options.forbidden, data.inputs)
    for note in data.notes:
        print(note, file=sys.stderr)

    from editsr_jax.app.causes import summary
    from editsr_jax.app.causes.model import discover_causes

    model = discover_causes(data, edges, settings, law_settings, shows_progress=True)
    try:
        if options.edges:
            summary.write_edges(model, options.edges)
        if options.graphml:
            summary.write_graphml(model, options.graphml)
        if options.picture:
            from editsr_jax.app.causes.picture import draw

            draw(model, options.picture)
    finally:  # A full disk costs only the files, and a closed pipe only the printout.
        print(summary.as_json(model) if options.json else "\n".join(summary.as_lines(model)))

from editsr_jax.app.cli import run_process

raise SystemExit(run_process())

from editsr_jax.app.cli import main

raise SystemExit(main())

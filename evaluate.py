"""Score EditSR on known laws: python evaluate.py --suite feynman"""

from editsr_jax.evaluation.command import main

if __name__ == "__main__":
    main()

"""Train EditSR's networks: python train.py --config configs/small.yaml"""

from editsr_jax.training.command import main

if __name__ == "__main__":
    main()

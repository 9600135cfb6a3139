"""What users touch: tables, the estimator and the command line."""

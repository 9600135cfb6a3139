"""`editsr rules` and `RuleClassifier`: classifying texts by rules."""

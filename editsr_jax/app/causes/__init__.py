"""`editsr causes` and `CausalDiscovery`: a table's causal graph."""

"""The store's half of what is done with finished runs: drawing them for judges, and recording signals."""

"""Job graph, scheduler, worker pools and disk cache."""

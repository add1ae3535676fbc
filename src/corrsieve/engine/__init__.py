"""One scheduler, with one budget, drives the searches and the sums.

A `Job` says what r is (a measure), how far apart two columns may be, and what the work may cost.
The `scheduler` cuts a `Scope` of pairs into `shards` for workers, and `routes` picks their screen.
A screen builds its index once. It discards only pairs that it has proved to lie below the
collector's bar, and offers the rest as estimates with a radius. The collector has those that
still matter checked in float64. `sums` adds up r² instead, on the same scheduler.
"""

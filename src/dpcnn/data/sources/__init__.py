"""Where a dataset's files come from: the benchmarks, toxic comments and the demo."""

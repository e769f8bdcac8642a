"""Table readers, dataset loading, mix and source grouping, features and the audit."""

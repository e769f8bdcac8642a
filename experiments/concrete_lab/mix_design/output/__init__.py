"""Tables, batch weights and messages of a mix design."""

"""Each reader turns one format into plain `Tables`. `roles.decide` says what each column is."""

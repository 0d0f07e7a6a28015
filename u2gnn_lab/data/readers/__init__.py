"""One module per file format. Each turns files into a `GraphDataset`, or says what is wrong."""

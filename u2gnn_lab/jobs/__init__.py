"""Work in other processes, which a page can start, leave and find again."""

"""One trainer for every network, its objectives, and the session that fills a run."""

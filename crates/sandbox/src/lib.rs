//! Launches a command among decoys and observes what it does.

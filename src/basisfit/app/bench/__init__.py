"""What runs in a worker: each question becomes a call of the library, and its result an answer."""

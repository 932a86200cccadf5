"""What is learnt before the classifier: tv-embeddings and word vectors."""

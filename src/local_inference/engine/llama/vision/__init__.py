"""Images: their place among a prompt's tokens, and the encoder that turns them into embeddings."""

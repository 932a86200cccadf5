# A Hugging Face encoder is fine-tuned on the labelled rows, and labels the pool.
name: encoder
model: sentence-transformers/all-MiniLM-L6-v2
epochs: 3 # but from 200 to 5,000 steps
lr: 1e-4
batch_size: 32
max_tokens: 256
max_texts: 100_000
temperature: 1.5

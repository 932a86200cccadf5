# The paper's four: regions of 5 and 9 tokens, over words and over 1- to 3-grams.
name: paper
sizes: [5, 9]

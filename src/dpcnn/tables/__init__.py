"""A file to rows of text and labels. All guessing about a file lives here."""

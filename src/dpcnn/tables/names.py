"""What people usually call their columns."""

# The first name of each kind wins outright. Other text columns are joined.
TEXT_NAMES = (
    *("text", "title", "headline", "subject", "body", "content", "description", "document", "sentence", "message"),
    *("comment", "comment_text", "review", "review_text", "tweet", "question", "query", "utterance"),
)
LABEL_NAMES = ("label", "labels", "class", "category", "categories", "target", "sentiment", "intent", "topic", "tags")
ID_NAMES = ("id",)
USUAL_NAMES = frozenset([*TEXT_NAMES, *LABEL_NAMES, *ID_NAMES])


def plain_name(name: object) -> str:
    return "_".join(str(name).casefold().split())

"""What people usually call their columns."""

TITLE_NAMES = ("title", "headline", "subject")
BODY_NAMES = ("body", "content", "description", "document", "message", "review", "review_text")
# The first name of each kind wins over the others.
TEXT_NAMES = (
    *("text", *TITLE_NAMES, *BODY_NAMES),
    *("sentence", "comment", "comment_text", "tweet", "question", "query", "utterance"),
)
LABEL_NAMES = ("label", "labels", "class", "category", "categories", "target", "sentiment", "intent", "topic", "tags")
CERTAIN_LABEL_NAMES = ("label", "labels")  # these are taken even where another column could hold labels
ID_NAMES = ("id",)
USUAL_NAMES = frozenset([*TEXT_NAMES, *LABEL_NAMES, *ID_NAMES])


def plain_name(name: object) -> str:
    """A column's name without regard to case and spaces."""
    return "_".join(str(name).casefold().split())

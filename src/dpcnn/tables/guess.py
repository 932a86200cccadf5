"""Guesses the columns that the user has not named. Where more than one reading is possible, it asks."""

from dpcnn.console import some
from dpcnn.errors import InputError
from dpcnn.tables.columns import FLAGS, Columns, FileColumns
from dpcnn.tables.labels.spelling import Blanks, label_key
from dpcnn.tables.names import BODY_NAMES, CERTAIN_LABEL_NAMES, LABEL_NAMES, TEXT_NAMES, TITLE_NAMES, plain_name


def guess_text(columns: Columns, taken: list[int], needs_label: bool) -> list[int]:
    """One column, or a title and a body. `needs_label` says that one of the free columns is the label."""
    named_labels = columns.named(LABEL_NAMES, [])
    free = columns.free(taken + named_labels)
    prose = [position for position in free if columns.is_prose(position)]
    flags = [position for position in free if columns.is_flag(position)]
    if named := columns.named(TEXT_NAMES, taken + flags):
        return _named_text(columns, named, prose)
    if len(prose) == 1 or len(free) == 1:
        return prose or free
    needs_label = needs_label and not named_labels
    if len(free) == 2 and (needs_label or not prose):
        return [max(free, key=lambda position: (columns.variety(position), columns.size(position)))]
    if not columns.names and columns.width == 3 and len(prose) == 2 and _looks_like_title_and_body(columns, *prose):
        return prose
    raise _unclear(columns, "text", prose or free)


def guess_label(columns: Columns, taken: list[int]) -> list[int]:
    """One column, or several 0/1 columns."""
    free = columns.free(taken)
    repeating = [position for position in free if columns.repeats(position)]
    if certain := columns.named(CERTAIN_LABEL_NAMES, taken):
        return columns.find(columns.name(certain[0]), "label")
    if named := columns.named(LABEL_NAMES, taken):
        others = [position for position in repeating if position not in named]
        candidates = named + [position for position in others if _is_rival(columns, position, named[0])]
    else:
        flags = [position for position in free if _holds_flags(columns, position)]
        if len(flags) > 1 and set(repeating) <= set(flags):
            return flags
        candidates = repeating or free
    if len(candidates) != 1:
        raise _unclear(columns, "label", candidates)
    return candidates


def check_stand_in(columns: Columns, guessed: list[int], setting: str, earlier: FileColumns) -> None:
    """Refuses a guess that replaces the training file's column by one that may mean something else."""
    names = {plain_name(columns.name(position)) for position in guessed}
    was_unused = bool(columns.names) and not names.isdisjoint(map(plain_name, earlier.unused))
    if setting == "text" or (columns.names and names <= set(LABEL_NAMES)):
        fits = True
    elif columns.names and earlier.has_names:
        fits = False
    else:  # one of the files has no header, so only their shapes can be compared
        fits = len(guessed) == len(earlier.label) and (columns.width == earlier.width or not earlier.unused)
    if names == {TEXT_NAMES[0]}:  # as plain lines are called too
        was_unused = False
    if was_unused or not fits:
        raise lacking(columns, setting, earlier, guessed)


def lacking(columns: Columns, setting: str, earlier: FileColumns, guessed: list[int]) -> InputError:
    """The refusal of a file without the training file's column."""
    advice = "Give its columns the same names."
    if columns.option == "--" and guessed:  # in training, a setting would apply to both files
        advice = f"Add that column, or if another holds the {setting}, say so: {columns.argument(setting, guessed)}"
    own = some(map(columns.name, range(columns.width)))
    return InputError(
        f"{columns.where} lacks the training file's {setting} column {some(getattr(earlier, setting))}; "
        f"it has {own}. {advice}"
    )


def holds_label_names(columns: Columns, label: list[int]) -> bool:
    """Whether several label columns hold words, such as tag_1 and tag_2, rather than flags or marks."""
    cells = [cell for position in label for cell in columns.cells(position) if not cell.startswith("#")]
    words = [
        cell for cell in cells if cell.lower() not in FLAGS and len(cell.encode()) > 1 and cell.strip("-.,0123456789")
    ]
    return len(label) > 1 and len(set(words)) > 1 and len(words) > len(cells) / 2


def find_name_column(columns: Columns, label: int) -> int | None:
    """The column that names a label column's numbers, as `label_text` does for `label`."""
    own = plain_name(columns.name(label))
    for position in columns.named([f"{own}_text", f"{own}_name"], []):
        pairs = {(label_key(number), label_key(name)) for number, name in columns.pairs(label, position)}
        numbers = {number for number, _ in pairs}
        # A name or two that are mistyped still make it a column of names, and are refused when they are read.
        if 0 < len(pairs) <= len(numbers) + 2 and all(number.removeprefix("-").isdecimal() for number in numbers):
            return position
    return None


def _named_text(columns: Columns, named: list[int], prose: list[int]) -> list[int]:
    names = [plain_name(columns.name(position)) for position in named]
    # "Title" beside a long "Review Body" is not the whole text.
    longer = [position for position in prose if columns.size(position) > sum(map(columns.size, named))]
    is_title_and_body = len(names) == 2 and set(names) & set(TITLE_NAMES) and set(names) & set(BODY_NAMES)
    if TEXT_NAMES[0] in names or (not longer and (len(names) == 1 or is_title_and_body)):
        return columns.find([columns.name(position) for position in named], "text")
    raise _unclear(columns, "text", sorted(named + longer))


def _looks_like_title_and_body(columns: Columns, first: int, second: int) -> bool:
    """Whether the first is the shorter, and is made of words. A date such as "Mon Apr 06 2009" is not."""
    title = "".join(columns.cells(first))
    is_worded = sum(map(str.isalpha, title)) > 2 * sum(map(str.isdigit, title))
    return is_worded and len(title) < columns.size(second)


def _holds_flags(columns: Columns, position: int) -> bool:
    errors = Blanks(None)
    return all(cell.lower() in FLAGS or cell in errors for cell in set(columns.cells(position)))


def _is_rival(columns: Columns, position: int, label: int) -> bool:
    """Whether a column sorts the rows into other classes than the label's column does."""
    return columns.variety(position) > 1 and not _is_one_to_one(columns.pairs(position, label))


def _is_one_to_one(pairs: set[tuple[str, str]]) -> bool:
    return 0 < len(pairs) == len({first for first, _ in pairs}) == len({second for _, second in pairs})


def _unclear(columns: Columns, setting: str, candidates: list[int]) -> InputError:
    advice = columns.advice(setting, candidates)
    if setting == "text" and len(candidates) > 1:
        advice += f" or, to join columns, {columns.argument(setting, candidates[:2])}"
    flags = [position for position in candidates if _holds_flags(columns, position)]
    if setting == "label" and len(flags) > 1:
        advice += f" or, for a label in each 0/1 column, {columns.argument(setting, flags)}"
    return InputError(f"{columns.where}: cannot tell which column holds the {setting}. {advice}")

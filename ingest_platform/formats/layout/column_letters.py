"""Converts between column indices and spreadsheet column letters."""

from string import ascii_uppercase


def parse_column_letters(letters: str) -> int:
    """Return the 0-based index of a spreadsheet column such as `AB`."""
    number = 0
    for letter in letters:
        number = number * len(ascii_uppercase) + ord(letter) - ord("A") + 1
    return number - 1


def format_column_letters(index: int) -> str:
    quotient, remainder = divmod(index, len(ascii_uppercase))
    return (format_column_letters(quotient - 1) if quotient else "") + ascii_uppercase[remainder]

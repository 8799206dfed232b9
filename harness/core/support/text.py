"""Shortening text without cutting a word."""


def shortened(text: str, limit: int) -> str:
    """At most so many characters. Only a word that takes up half of them is cut, as a digest may be."""
    if len(text) <= limit:
        return text
    whole_words = text[:limit].rpartition(" ")[0].rstrip()
    return (whole_words if len(whole_words) >= limit // 2 else text[: limit - 1]) + "…"

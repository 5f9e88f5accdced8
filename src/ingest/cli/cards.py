"""An entity on one line."""

from ingest.catalog.read.cards import Card


def kind_of(card: Card) -> str:
    env = card.env if card.env != "PROD" else None
    return " ".join(filter(None, [card.platform, card.type, env]))


def state_of(card: Card) -> str:
    return "deleted" if card.deleted else "not in the catalog" if card.missing else ""


def card_parts(card: Card, column: str | None = None) -> list[tuple[str, str]]:
    return [
        (card.name, "bold"),
        (f".{column}" if column else "", "yellow"),
        (f"  {kind_of(card)}", "cyan"),
        (f"  ({state})" if (state := state_of(card)) else "", "red"),
    ]

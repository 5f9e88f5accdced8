"""Reading what brackets hold, as a list of arguments."""

from ingest.lineage.secrets.tokens import Regions, Token, tokens_from
from ingest.lineage.secrets.values import Findings

Argument = list[Token]


class ArgumentReader:
    def __init__(self, found: Findings, regions: Regions) -> None:
        self._found, self._regions = found, regions
        self._gave_up_at = len(found.text)
        # Each level of nesting reads all that is inside it again, so that has to stop somewhere.
        self._characters_left = 8 * len(found.text) + 200_000

    def read(self, start: int, at_most: int | None = None) -> list[Argument]:
        """The arguments up to the closing bracket, or none if there are more than `at_most`.

        After too much reading it gives none, and the rest of the text counts as a secret.
        """
        text, region = self._found.text, self._regions.around(start - 1)
        if self._characters_left < 0:
            if start < self._gave_up_at:
                self._gave_up_at = start
                self._found.spans.append((start, len(text)))
            return []
        limit = region.end if region and region.kind == "comment" else len(text)
        arguments: list[Argument] = [[]]
        depth, position = 0, start
        for token in tokens_from(text, start, limit):
            self._characters_left -= token.after - position
            position = token.after
            sign = token.text if token.kind == "sign" else ""
            if sign == ")" and not depth:
                return arguments
            depth += (sign in ("(", "[")) - (sign in (")", "]"))
            if sign != "," or depth:
                arguments[-1].append(token)
            elif len(arguments) == at_most:
                return []
            else:
                arguments.append([])
        # A call that never closes is in a text that was cut short, or only mentioned in a string.
        last = region.end if region else limit
        return [[token for token in each if token.start <= last] for each in arguments]

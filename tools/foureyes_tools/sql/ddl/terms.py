"""What a schema change's card promised, as apply needs it."""

from dataclasses import dataclass, field

from pydantic import TypeAdapter

from foureyes_tools.preview import Preview
from foureyes_tools.sql.ddl.data import Loss
from foureyes_tools.sql.tables import TableId

KEY = "ddl"


@dataclass(frozen=True)
class DdlTerms:
    options: str = ""
    """The ALGORITHM and LOCK that MySQL is held to."""
    refused: list[str] = field(default_factory=list)
    """Those that the copy took and the real table did not."""
    losses: list[Loss] = field(default_factory=list)
    counts_under_lock: bool = False
    """The losses are counted again with the table locked, so that what is written while we wait counts too."""
    dependents: list[str] | None = None
    """What CASCADE may drop. None on a card that did not say."""
    invalid_indexes: list[TableId] = field(default_factory=list)
    large: bool = False


def terms_of(shown: Preview) -> DdlTerms:
    return _TERMS.validate_python(shown.plan.get(KEY, {}))


def with_terms(shown: Preview, terms: DdlTerms) -> dict[str, object]:
    """The plan to store."""
    return {**shown.plan, KEY: _TERMS.dump_python(terms, mode="json")}


_TERMS = TypeAdapter(DdlTerms)

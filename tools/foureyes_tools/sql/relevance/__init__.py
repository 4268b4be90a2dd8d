"""Choosing, among thousands of tables, those that a question is about. It calls no model and no service."""

from foureyes_tools.sql.relevance.ranking import Document, Ranking
from foureyes_tools.sql.relevance.words import terms_of

__all__ = ["Document", "Ranking", "terms_of"]

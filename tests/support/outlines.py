"""A database's schema, as the model is told it."""

from foureyes_tools.sql import schema


def outline_of(target, questions=()):
    # A search waits for the catalog however busy the machine is, and a conversation does not.
    schema.search_tables(target, "")
    return schema.describe_all([target], questions)[target.name]

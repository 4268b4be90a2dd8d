"""Triggers in words that all four engines take."""


def trigger(engine, name, when, body):
    """`when` is such as `AFTER INSERT ON payments`. `body` is statements that end with a semicolon."""
    if engine != "postgres":
        return f"CREATE TRIGGER {name} {when} FOR EACH ROW BEGIN {body} END;\n"
    row = "OLD" if " DELETE " in when else "NEW"
    return (
        f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body} RETURN {row}; END $$;\n"
        f"CREATE TRIGGER {name} {when} FOR EACH ROW EXECUTE FUNCTION {name}();\n"
    )


def setting(engine, name, event, table, column, value):
    """A trigger that sets a column of its own row. `value` may read NEW, and in an update OLD."""
    if engine == "sqlite":
        body = f"UPDATE {table} SET {column} = {value} WHERE rowid = NEW.rowid;"
        return trigger(engine, name, f"AFTER {event} ON {table}", body)
    assignment = f"NEW.{column} := {value};" if engine == "postgres" else f"SET NEW.{column} = {value};"
    return trigger(engine, name, f"BEFORE {event} ON {table}", assignment)

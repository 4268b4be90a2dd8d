"""An attached file as a read-only table. docs/files.md has the rules.

Nothing is created on the server. In a statement, the file's name becomes a small derived table that all checks can
read (`stand_ins`), and that becomes the rows themselves as the statement is sent (`sql/substitution.py`).
"""

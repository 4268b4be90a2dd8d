"""Note the weather that was looked up, since nothing else is saved without approval."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "foureyes_lookups",
        sa.Column("origin", sa.Text(), primary_key=True),
        sa.Column("digest", sa.Text(), primary_key=True),
        sa.Column("at", sa.Double(), nullable=False),
    )

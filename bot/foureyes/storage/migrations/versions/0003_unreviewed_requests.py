"""List the requests on which the glass was broken, until each is reviewed."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table("foureyes_unreviewed", sa.Column("request", sa.BigInteger(), primary_key=True, autoincrement=False))

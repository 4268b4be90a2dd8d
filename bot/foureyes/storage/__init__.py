"""foureyes's own database: tables, migrations, checkpoints and the fence."""

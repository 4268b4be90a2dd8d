"""Everything about MySQL and MariaDB."""

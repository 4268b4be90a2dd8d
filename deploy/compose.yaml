# The bot, PostgreSQL for its own state, and an empty MySQL database called shop. See docs/install.md.
name: foureyes

services:
  bot:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args:
        EXTRAS: ${EXTRAS:-}
    environment:
      SLACK_BOT_TOKEN: ${SLACK_BOT_TOKEN:?copy env.example to .env and fill it in}
      SLACK_APP_TOKEN: ${SLACK_APP_TOKEN:-}
      SLACK_SIGNING_SECRET: ${SLACK_SIGNING_SECRET:-}
      DEEPSEEK_API_KEY: ${DEEPSEEK_API_KEY:-}
      DEEPSEEK_API_BASE: ${DEEPSEEK_API_BASE:-}
      OPENWEATHER_API_KEY: ${OPENWEATHER_API_KEY:-}
      TAVILY_API_KEY: ${TAVILY_API_KEY:-}
      FOUREYES_STATE__URL: postgresql://foureyes:${STATE_PASSWORD:?set it in .env}@postgres/foureyes
      FOUREYES_STATE__CHECKPOINTS: ${CHECKPOINTS_URL:-}
      FOUREYES_DATABASES__SHOP__URL: mysql://writer:${WRITER_PASSWORD:?set it in .env}@mysql/shop
      FOUREYES_DATABASES__SHOP__READ_URL: mysql://reader:${READER_PASSWORD:?set it in .env}@mysql/shop
    volumes:
      - ./foureyes.toml:/var/lib/foureyes/foureyes.toml:ro
    ports:
      - 127.0.0.1:3000:3000
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    # Longer than server.drain.
    stop_grace_period: 40s
    restart: unless-stopped
    depends_on:
      postgres: {condition: service_healthy}
      mysql: {condition: service_healthy}

  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: foureyes
      POSTGRES_PASSWORD: ${STATE_PASSWORD}
    volumes:
      - state:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that runs during the first set-up listens on a socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=foureyes]
      interval: 5s
      retries: 24
    restart: unless-stopped

  mysql:
    image: mysql:8.4
    environment:
      MYSQL_ROOT_PASSWORD: ${MYSQL_ROOT_PASSWORD:?set it in .env}
    configs:
      - source: accounts
        target: /docker-entrypoint-initdb.d/accounts.sql
    volumes:
      - shop:/var/lib/mysql
    healthcheck:
      test: [CMD, mysqladmin, ping, --host=127.0.0.1]
      interval: 5s
      retries: 24
    restart: unless-stopped

configs:
  # Runs once, when the volume is empty.
  accounts:
    content: |
      CREATE DATABASE shop;

      CREATE USER reader IDENTIFIED BY '${READER_PASSWORD}';
      GRANT SELECT, SHOW VIEW ON shop.* TO reader;
      -- For the on-call tools.
      GRANT PROCESS, REPLICATION CLIENT ON *.* TO reader;
      GRANT SELECT ON performance_schema.* TO reader;

      CREATE USER writer IDENTIFIED BY '${WRITER_PASSWORD}';
      GRANT SELECT, SHOW VIEW, INSERT, UPDATE, DELETE ON shop.* TO writer;
      -- Previews run on temporary copies, and cards say what triggers do.
      GRANT CREATE TEMPORARY TABLES, TRIGGER ON shop.* TO writer;
      -- For the receipt table, the weather table and approved schema changes.
      GRANT CREATE, ALTER, INDEX, REFERENCES ON shop.* TO writer;
      -- For an approved KILL.
      GRANT PROCESS, CONNECTION_ADMIN ON *.* TO writer;

volumes:
  state:
  shop:

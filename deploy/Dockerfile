# From the project's root: docker build -f deploy/Dockerfile -t foureyes .
FROM python:3.11-slim AS build
WORKDIR /src
COPY . .
RUN python -m venv /opt/foureyes
# For state.checkpoints: --build-arg EXTRAS=redis, mongodb or redis,mongodb.
ARG EXTRAS=
RUN /opt/foureyes/bin/pip install --no-cache-dir --constraint requirements.lock ".${EXTRAS:+[$EXTRAS]}"

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --create-home --home-dir /var/lib/foureyes foureyes
COPY --from=build /opt/foureyes /opt/foureyes
ENV PATH=/opt/foureyes/bin:$PATH PYTHONUNBUFFERED=1 FOUREYES_SERVER__HOST=0.0.0.0
# Mount foureyes.toml here. An SQLite store is kept here too, and then this folder must be a volume.
WORKDIR /var/lib/foureyes
USER 10001:10001
EXPOSE 3000
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:3000/healthz')"]
ENTRYPOINT ["foureyes"]
CMD ["run"]

# UNTESTED: this image has never been built. See docs/deployment.md.
FROM python:3.11-slim-bookworm

# pg_dump and pg_restore, for backups. They must not be older than the server in compose.yaml.
RUN apt-get update \
    && apt-get install -y --no-install-recommends postgresql-client-15 \
    && rm -rf /var/lib/apt/lists/*

COPY requirements.txt /source/
RUN pip install --no-cache-dir --requirement /source/requirements.txt
COPY . /source
RUN pip install --no-cache-dir --no-deps /source \
    && useradd --create-home commonground \
    && install -d -o commonground /data /home/commonground/.cache

USER commonground
WORKDIR /data
ENV COMMONGROUND_HOME=/data
ENTRYPOINT ["commonground"]
CMD ["start", "web", "--host", "0.0.0.0"]

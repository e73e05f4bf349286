# Untested: it has not been built. docs/deployment.md says how to run it.
FROM python:3.12-slim
COPY pyproject.toml README.md LICENSE NOTICE /source/
COPY src /source/src
RUN pip install --no-cache-dir '/source[server,postgres]' \
    && rm -r /source \
    && useradd --uid 10001 --create-home bonavox \
    && install -d -o bonavox -m 700 /data
USER bonavox
ENV BONAVOX_HOME=/data HF_HOME=/data/hub
VOLUME /data
EXPOSE 8000
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
ENTRYPOINT ["bonavox"]
CMD ["serve", "--host", "0.0.0.0"]

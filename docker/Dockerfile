# From the repository's root: docker build --file docker/Dockerfile --tag quorum .
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY backend backend
COPY plugins plugins
RUN python -m venv --without-pip /opt/quorum \
    && pip --python /opt/quorum/bin/python install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
# A new volume takes the owner of the folder that it is mounted on.
RUN useradd --uid 10001 --create-home quorum && install -d -o quorum -g quorum -m 700 /data /weights
COPY --from=build /opt/quorum /opt/quorum
ENV PATH=/opt/quorum/bin:$PATH \
    QUORUM_HOST=0.0.0.0 \
    QUORUM_PORT=9090 \
    QUORUM_DATA_DIR=/data \
    QUORUM_CACHE_DIR=/weights \
    HF_HOME=/weights/huggingface
USER 10001
WORKDIR /home/quorum
EXPOSE 9090
HEALTHCHECK --interval=15s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['QUORUM_PORT'])); c.request('GET', '/health'); assert c.getresponse().status == 200"]
ENTRYPOINT ["quorum"]
CMD ["serve"]

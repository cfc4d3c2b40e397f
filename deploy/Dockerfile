# From the top of the repository: docker build -f deploy/Dockerfile -t stream-nb:0.1.0 .
FROM python:3.14-slim AS build
COPY pyproject.toml README.md /source/
COPY stream_nb /source/stream_nb
RUN python -m venv --without-pip /opt/stream-nb/venv \
 && pip --python /opt/stream-nb/venv/bin/python install --no-cache-dir '/source[msk,protobuf]' \
 && find /opt/stream-nb/venv -depth -type d -name tests -exec rm -r {} +
COPY deploy/entrypoint.sh /source/
# A copy made on Windows may have CRLF line ends, and no permission to execute.
RUN tr -d '\r' < /source/entrypoint.sh > /opt/stream-nb/entrypoint.sh \
 && chmod 755 /opt/stream-nb/entrypoint.sh
# A short demo compiles everything that the service uses, and proves that the install works.
RUN NUMBA_CACHE_DIR=/opt/stream-nb/kernel /opt/stream-nb/entrypoint.sh demo --seconds 5 --port 0 \
 && chmod -R a+rX /opt/stream-nb/kernel

FROM python:3.14-slim
COPY --from=build /opt/stream-nb /opt/stream-nb
ENV STREAM_NB_HTTP__HOST=0.0.0.0 STREAM_NB_KAFKA__CLIENT=librdkafka
USER 10001:10001
EXPOSE 9108
ENTRYPOINT ["/opt/stream-nb/entrypoint.sh"]
CMD ["run", "-c", "/etc/stream-nb/config.yaml", "--log-format", "json"]

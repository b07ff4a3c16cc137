# Untested: no image has been built from this file. From the repository's root:
#   docker build -f deploy/Dockerfile -t mammocast .
FROM python:3.14-slim
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN pip install --no-cache-dir --index-url "$TORCH_INDEX" torch torchvision
COPY pyproject.toml README.md LICENSE /source/
COPY src /source/src
RUN pip install --no-cache-dir "/source[serve]" && useradd --home-dir /data --create-home mammocast
USER mammocast
VOLUME /data
EXPOSE 8080 11112
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import urllib.request as web; web.urlopen('http://127.0.0.1:8080/health')"]
ENTRYPOINT ["mammocast"]
CMD ["serve", "--data", "/data/service", "--host", "0.0.0.0"]

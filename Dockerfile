# The harness alone. It reaches a platform over the network; the lab does not run in here.
ARG PYTHON_IMAGE=python:3.11-slim-bookworm

FROM ${PYTHON_IMAGE} AS build
WORKDIR /src
COPY requirements.lock ./
RUN python -m venv /opt/mlconform \
 && /opt/mlconform/bin/pip install --no-cache-dir --requirement requirements.lock
COPY pyproject.toml README.md LICENSE ./
COPY harness harness
COPY cases cases
COPY manifests manifests
COPY fixtures fixtures
RUN /opt/mlconform/bin/pip install --no-cache-dir --no-deps .

FROM ${PYTHON_IMAGE}
COPY --from=build /opt/mlconform /opt/mlconform
# Group 0 may write too, for platforms that assign a user id of their own.
RUN useradd --uid 10001 --gid 0 --home-dir /data --no-create-home mlconform \
 && install -d -o 10001 -g 0 -m 0775 /data
ENV PATH=/opt/mlconform/bin:$PATH HOME=/data PYTHONUNBUFFERED=1
USER 10001
WORKDIR /data
ENTRYPOINT ["mlconform"]
CMD ["--help"]

# The images of the scheduler, the worker and the CPU model server. The context is the repository.
# If deploy/wheels/ holds wheels (download-wheels.sh), nothing else is asked for packages.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS packages
COPY requirements/runtime.txt requirements/dev.txt deploy/requirements*.txt /build/
COPY deploy/wheels /wheels
RUN printf '%s\n' '[global]' 'python = /opt/evalmill/bin/python' 'no-cache-dir = true' \
        'disable-pip-version-check = true' 'constraint = /build/runtime.txt /build/dev.txt' \
        >/etc/pip.conf \
    && if ls /wheels/*.whl >/dev/null 2>&1; then \
        printf '%s\n' 'no-index = true' 'find-links = /wheels' >>/etc/pip.conf; \
    fi \
    && python3 -m venv --without-pip /opt/evalmill \
    && pip install -r /build/requirements.txt \
    && pip install --no-deps evalplus

# Apart from the packages, so that a change to the source rebuilds one small layer.
FROM packages AS project
COPY . /source
RUN pip install --no-deps --prefix /project /source

FROM ${BASE} AS evalmill
ENV PATH=/opt/evalmill/bin:$PATH
# The public image has no bytecode, and a read-only root would compile at every start.
RUN python3 -c "import compileall, sysconfig; compileall.compile_dir(sysconfig.get_path('stdlib'), quiet=2)" \
    && useradd --uid 10001 --no-create-home --home-dir /data evalmill \
    && install -d -o evalmill /data
COPY --from=packages /opt/evalmill /opt/evalmill
COPY --from=project /project /opt/evalmill

FROM evalmill AS scheduler
ENV EVALMILL_HOST=0.0.0.0 EVALMILL_DATA=/data/sweeps EVALMILL_ENDPOINTS=/etc/evalmill/endpoints.toml
USER evalmill
ENTRYPOINT ["evalmill", "scheduler"]

# Root, since root owns the Docker socket, and whoever has that socket is root anyway.
FROM evalmill AS worker
ENV EVALMILL_SANDBOX=docker EVALMILL_CACHE=/cache \
    EVALMILL_METRICS_HOST=0.0.0.0 EVALMILL_METRICS_PORT=8643
ENTRYPOINT ["evalmill", "worker"]

# llama.cpp's wheel needs the system's OpenMP library, which the base lacks.
FROM packages AS cpu-packages
RUN pip install --prefix /cpu/opt/evalmill -r /build/requirements-cpu.txt \
    && cd /wheels \
    && if ! ls libgomp1_*.deb >/dev/null 2>&1; then apt-get update && apt-get download libgomp1; fi \
    && dpkg-deb --extract libgomp1_*.deb /cpu

FROM evalmill AS cpu-model
COPY --from=cpu-packages /cpu /
USER evalmill
ENTRYPOINT ["evalmill", "serve", "--engine", "cpu", "--host", "0.0.0.0"]

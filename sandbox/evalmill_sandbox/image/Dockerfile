# The sandbox's image: Python and the packages that answers import. The runner is sent at start.
# Where a build reaches no package index, first: pip download -r requirements.txt -d wheels
ARG BASE=python:3.11-slim-bookworm
FROM ${BASE}
COPY . /opt/build
RUN cd /opt/build \
    && if ls wheels/*.whl >/dev/null 2>&1; then set -- --no-index --find-links wheels; fi \
    && python3 -m pip install --no-cache-dir --disable-pip-version-check --only-binary :all: \
        --retries 1 --timeout 20 "$@" -r requirements.txt \
    && rm -rf /opt/build
# The public image has no bytecode, and a read-only root would compile at every import.
RUN python3 -c "import compileall, sysconfig; compileall.compile_dir(sysconfig.get_path('stdlib'), quiet=2, workers=0)"

FROM python:3.11-slim-bookworm AS build
RUN python -m venv /opt/orchestra
WORKDIR /source
COPY requirements.txt .
RUN /opt/orchestra/bin/pip install --no-cache-dir --require-hashes -r requirements.txt
COPY . .
RUN /opt/orchestra/bin/pip install --no-cache-dir --no-deps --no-build-isolation .

FROM python:3.11-slim-bookworm
RUN apt-get update && apt-get install -y --no-install-recommends tesseract-ocr && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --create-home orchestra
COPY --from=build /opt/orchestra /opt/orchestra
# A process gets one core, so NumPy's threads would only compete with the other workers.
ENV PATH=/opt/orchestra/bin:$PATH PYTHONUNBUFFERED=1 OPENBLAS_NUM_THREADS=1
USER 10001
WORKDIR /home/orchestra
# The embedder's cache. A volume that is mounted here takes this folder's owner.
RUN mkdir -p .cache/huggingface
ENTRYPOINT ["orchestra"]
CMD ["--help"]

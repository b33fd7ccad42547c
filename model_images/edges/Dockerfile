# Nothing is compiled, and torch's wheels bring their own CUDA libraries.
ARG BASE=python:3.10-slim-bookworm
FROM ${BASE} AS terms
COPY model_images/shared/terms model_images/edges/model.yaml /opt/
RUN /opt/terms /opt/model.yaml

FROM ${BASE}
COPY model_images/shared /opt/shared
RUN /opt/shared/prepare
COPY --from=terms /TERMS /
COPY model_images/edges/requirements.txt /opt/model/
RUN /opt/shared/install -r /opt/model/requirements.txt

COPY proto /opt/cuescope/cuescope/proto
COPY model_images/server /opt/cuescope/cuescope/server
COPY model_images/edges /opt/model
USER model
HEALTHCHECK --interval=10s --start-period=60s CMD ["/opt/shared/serve", "--check"]
ENTRYPOINT ["/opt/shared/serve"]

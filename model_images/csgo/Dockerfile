# Nothing is compiled, and torch's wheels bring their own CUDA libraries.
ARG BASE=python:3.10-slim-bookworm
FROM ${BASE} AS terms
COPY model_images/shared/terms model_images/csgo/model.yaml /opt/
RUN /opt/terms /opt/model.yaml

FROM ${BASE}
COPY model_images/shared /opt/shared
RUN /opt/shared/prepare git
COPY --from=terms /TERMS /
COPY model_images/csgo/requirements.txt /opt/model/
RUN /opt/shared/install -r /opt/model/requirements.txt
RUN /opt/shared/fetch https://github.com/instantX-research/CSGO \
    fefec09cf680d9796b92a64282ceb12501b9f977 /opt/upstream/CSGO

COPY proto /opt/cuescope/cuescope/proto
COPY model_images/server /opt/cuescope/cuescope/server
COPY model_images/csgo /opt/model
USER model
HEALTHCHECK --interval=10s --start-period=60s CMD ["/opt/shared/serve", "--check"]
ENTRYPOINT ["/opt/shared/serve"]

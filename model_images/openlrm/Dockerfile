# Nothing is compiled, and torch's wheels bring their own CUDA libraries.
ARG BASE=python:3.10-slim-bookworm
FROM ${BASE} AS terms
COPY model_images/shared/terms model_images/openlrm/model.yaml /opt/
RUN /opt/terms /opt/model.yaml

FROM ${BASE}
COPY model_images/shared /opt/shared
RUN /opt/shared/prepare git gcc libc6-dev
COPY --from=terms /TERMS /
COPY model_images/openlrm/requirements.txt /opt/model/
RUN /opt/shared/install -r /opt/model/requirements.txt
RUN /opt/shared/fetch https://github.com/3DTopia/OpenLRM \
    03465ae7a891ecac215d52fc5bbbbf050ccd1da6 /opt/upstream/OpenLRM

COPY proto /opt/cuescope/cuescope/proto
COPY model_images/server /opt/cuescope/cuescope/server
COPY model_images/openlrm /opt/model
USER model
HEALTHCHECK --interval=10s --start-period=60s CMD ["/opt/shared/serve", "--check"]
ENTRYPOINT ["/opt/shared/serve"]

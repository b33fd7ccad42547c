# Nothing is compiled, and torch's wheels bring their own CUDA libraries.
ARG BASE=python:3.10-slim-bookworm
FROM ${BASE} AS terms
COPY model_images/shared/terms model_images/delight/model.yaml /opt/
RUN /opt/terms /opt/model.yaml

FROM ${BASE}
COPY model_images/shared /opt/shared
RUN /opt/shared/prepare git
COPY --from=terms /TERMS /
COPY model_images/delight/requirements.txt /opt/model/
RUN /opt/shared/install -r /opt/model/requirements.txt
RUN /opt/shared/fetch https://github.com/Tencent-Hunyuan/Hunyuan3D-2 \
    f8db63096c8282cb27354314d896feba5ba6ff8a /opt/upstream/Hunyuan3D-2

COPY proto /opt/cuescope/cuescope/proto
COPY model_images/server /opt/cuescope/cuescope/server
COPY model_images/delight /opt/model
USER model
HEALTHCHECK --interval=10s --start-period=60s CMD ["/opt/shared/serve", "--check"]
ENTRYPOINT ["/opt/shared/serve"]

ARG BASE=nvidia/cuda:12.1.1-devel-ubuntu22.04
FROM ${BASE} AS terms
COPY model_images/shared/terms model_images/crm/model.yaml /opt/
RUN /opt/terms /opt/model.yaml

FROM ${BASE}
COPY model_images/shared /opt/shared
RUN /opt/shared/prepare git python3-dev python3-venv libgl1 libopengl0 libglib2.0-0 libgomp1
COPY --from=terms /TERMS /
COPY model_images/crm/requirements.txt /opt/model/
RUN /opt/shared/install -r /opt/model/requirements.txt
ARG TORCH_CUDA_ARCH_LIST="7.0;7.5;8.0;8.6;8.9;9.0+PTX"
COPY model_images/crm/sources.txt /opt/model/
RUN /opt/shared/install --no-build-isolation -r /opt/model/sources.txt
RUN /opt/shared/fetch https://github.com/thu-ml/CRM \
    4964e36a593070a3045eb0f300935a771ff5c172 /opt/upstream/CRM

COPY proto /opt/cuescope/cuescope/proto
COPY model_images/server /opt/cuescope/cuescope/server
COPY model_images/crm /opt/model
USER model
HEALTHCHECK --interval=10s --start-period=60s CMD ["/opt/shared/serve", "--check"]
ENTRYPOINT ["/opt/shared/serve"]

ARG BASE=nvidia/cuda:12.1.1-devel-ubuntu22.04
FROM ${BASE} AS terms
COPY model_images/shared/terms model_images/trellis/model.yaml /opt/
RUN /opt/terms /opt/model.yaml

FROM ${BASE}
COPY model_images/shared /opt/shared
RUN /opt/shared/prepare git python3-dev python3-venv libgl1 libegl1 libglib2.0-0 libgomp1 libusb-1.0-0 libxrender1
COPY --from=terms /TERMS /
COPY model_images/trellis/requirements.txt /opt/model/
RUN /opt/shared/install -r /opt/model/requirements.txt
ARG TORCH_CUDA_ARCH_LIST="7.0;7.5;8.0;8.6;8.9;9.0+PTX"
COPY model_images/trellis/sources.txt /opt/model/
RUN /opt/shared/install --no-build-isolation -r /opt/model/sources.txt
RUN /opt/shared/fetch https://github.com/microsoft/TRELLIS \
    442aa1e1afb9014e80681d3bf604e8d728a86ee7 /opt/upstream/TRELLIS
RUN /opt/shared/fetch https://github.com/facebookresearch/dinov2 \
    7764ea0f912e53c92e82eb78a2a1631e92725fc8 /opt/upstream/dinov2

COPY proto /opt/cuescope/cuescope/proto
COPY model_images/server /opt/cuescope/cuescope/server
COPY model_images/trellis /opt/model
USER model
HEALTHCHECK --interval=10s --start-period=60s CMD ["/opt/shared/serve", "--check"]
ENTRYPOINT ["/opt/shared/serve"]

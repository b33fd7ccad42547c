ARG BASE=nvidia/cuda:12.1.1-devel-ubuntu22.04
FROM ${BASE} AS terms
COPY model_images/shared/terms model_images/sf3d/model.yaml /opt/
RUN /opt/terms /opt/model.yaml

FROM ${BASE}
COPY model_images/shared /opt/shared
RUN /opt/shared/prepare git python3-dev python3-venv
COPY --from=terms /TERMS /
COPY model_images/sf3d/requirements.txt /opt/model/
RUN /opt/shared/install -r /opt/model/requirements.txt
ARG TORCH_CUDA_ARCH_LIST="7.0;7.5;8.0;8.6;8.9;9.0+PTX"
RUN /opt/shared/fetch https://github.com/Stability-AI/stable-fast-3d \
    ff21fc491b4dc5314bf6734c7c0dabd86b5f5bb2 /opt/upstream/stable-fast-3d
# A build sees no GPU, so ask for the kernel. Leaving out -march=native also drops the flags that CFLAGS puts back.
RUN USE_CUDA=1 USE_NATIVE_ARCH=0 CFLAGS="-O3 -fopenmp" LDFLAGS=-fopenmp /opt/shared/install --no-build-isolation \
    /opt/upstream/stable-fast-3d/texture_baker /opt/upstream/stable-fast-3d/uv_unwrapper

COPY proto /opt/cuescope/cuescope/proto
COPY model_images/server /opt/cuescope/cuescope/server
COPY model_images/sf3d /opt/model
USER model
HEALTHCHECK --interval=10s --start-period=60s CMD ["/opt/shared/serve", "--check"]
ENTRYPOINT ["/opt/shared/serve"]

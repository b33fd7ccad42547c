ARG BASE=nvidia/cuda:12.1.1-devel-ubuntu22.04
FROM ${BASE} AS terms
COPY model_images/shared/terms model_images/instantmesh/model.yaml /opt/
RUN /opt/terms /opt/model.yaml

FROM ${BASE}
COPY model_images/shared /opt/shared
RUN /opt/shared/prepare git python3-dev python3-venv
COPY --from=terms /TERMS /
COPY model_images/instantmesh/requirements.txt /opt/model/
RUN /opt/shared/install -r /opt/model/requirements.txt
ARG TORCH_CUDA_ARCH_LIST="7.0;7.5;8.0;8.6;8.9;9.0+PTX"
COPY model_images/instantmesh/sources.txt /opt/model/
RUN /opt/shared/install --no-build-isolation -r /opt/model/sources.txt
RUN /opt/shared/fetch https://github.com/TencentARC/InstantMesh \
    08822c52fdc399b93ea00e4fa9e596344ed52ccc /opt/upstream/InstantMesh
# diffusers copies custom code there by file name alone, so it must not lie in the shared volume.
ENV HF_MODULES_CACHE=/tmp/hf-modules

COPY proto /opt/cuescope/cuescope/proto
COPY model_images/server /opt/cuescope/cuescope/server
COPY model_images/instantmesh /opt/model
USER model
HEALTHCHECK --interval=10s --start-period=60s CMD ["/opt/shared/serve", "--check"]
ENTRYPOINT ["/opt/shared/serve"]

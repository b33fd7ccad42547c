ARG BASE=nvidia/cuda:12.1.1-devel-ubuntu22.04
FROM ${BASE} AS terms
COPY model_images/shared/terms model_images/hunyuan3d2/model.yaml /opt/
RUN /opt/terms /opt/model.yaml

FROM ${BASE}
COPY model_images/shared /opt/shared
RUN /opt/shared/prepare git python3-dev python3-venv libgl1 libopengl0 libglib2.0-0 libgomp1
COPY --from=terms /TERMS /
COPY model_images/hunyuan3d2/requirements.txt /opt/model/
RUN /opt/shared/install -r /opt/model/requirements.txt
ARG TORCH_CUDA_ARCH_LIST="7.0;7.5;8.0;8.6;8.9;9.0+PTX"
RUN /opt/shared/fetch https://github.com/Tencent-Hunyuan/Hunyuan3D-2 \
    f8db63096c8282cb27354314d896feba5ba6ff8a /opt/upstream/Hunyuan3D-2
RUN /opt/shared/install --no-build-isolation /opt/upstream/Hunyuan3D-2/hy3dgen/texgen/custom_rasterizer
# diffusers copies custom code there by file name alone, so it must not lie in the shared volume.
ENV HF_MODULES_CACHE=/tmp/hf-modules

COPY proto /opt/cuescope/cuescope/proto
COPY model_images/server /opt/cuescope/cuescope/server
COPY model_images/hunyuan3d2 /opt/model
USER model
HEALTHCHECK --interval=10s --start-period=60s CMD ["/opt/shared/serve", "--check"]
ENTRYPOINT ["/opt/shared/serve"]

ARG BASE=python:3.11-slim-bookworm
FROM ${BASE}
COPY model_images/shared /opt/shared
RUN /opt/shared/prepare
COPY model_images/sixview-robust/requirements.txt /opt/model/
RUN /opt/shared/install -r /opt/model/requirements.txt

COPY proto /opt/cuescope/cuescope/proto
COPY model_images/server /opt/cuescope/cuescope/server
# Named one by one, since Docker follows a link to sixview's code only then.
COPY model_images/sixview-robust/model.py model_images/sixview-robust/meshing.py /opt/model/
COPY model_images/sixview-robust/model.yaml model_images/sixview-robust/weights.onnx /opt/model/
COPY model_images/sixview-robust/Dockerfile /opt/model/
USER model
HEALTHCHECK --interval=10s --start-period=60s CMD ["/opt/shared/serve", "--check"]
ENTRYPOINT ["/opt/shared/serve"]

ARG BASE=python:3.11-slim-bookworm
FROM ${BASE}
COPY model_images/shared /opt/shared
RUN /opt/shared/prepare
COPY model_images/sixview/requirements.txt /opt/model/
RUN /opt/shared/install -r /opt/model/requirements.txt

COPY proto /opt/cuescope/cuescope/proto
COPY model_images/server /opt/cuescope/cuescope/server
COPY model_images/sixview /opt/model
USER model
HEALTHCHECK --interval=10s --start-period=60s CMD ["/opt/shared/serve", "--check"]
ENTRYPOINT ["/opt/shared/serve"]

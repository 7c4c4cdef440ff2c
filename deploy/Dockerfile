# An image that serves the agent mounted at /agent. From the checkout: docker build -f deploy/Dockerfile -t hippo .
FROM debian:12 AS build
COPY . /source
WORKDIR /source
RUN scripts/install-packages dpkg-dev file \
    && cmake -B /build && cmake --build /build -j "$(nproc)" \
    && cpack --config /build/CPackConfig.cmake -B /package

FROM debian:12-slim
COPY --from=build /package/*.deb /tmp/
RUN apt-get update && apt-get install -y /tmp/*.deb curl && rm -rf /tmp/*.deb /var/lib/apt/lists/* \
    && useradd --system hippo && install -d -o hippo -m 700 /data
USER hippo
ENV DATA_DIR=/data
VOLUME /data
EXPOSE 8080
HEALTHCHECK CMD ["curl", "-fsS", "http://127.0.0.1:8080/health"]
ENTRYPOINT ["hippo"]
CMD ["serve", "/agent", "--listen", "0.0.0.0:8080", "--no-reload"]

# One image for every command. Build it from the repository's root: docker build -f deploy/Dockerfile -t tidings .
# The official uWebSockets.js needs Node 22 or later, and the glibc of Debian 13.
FROM node:24-trixie-slim AS build
WORKDIR /source
COPY . .
RUN sh deploy/assemble.sh /app
ADD https://github.com/uNetworking/uWebSockets.js/archive/refs/tags/v20.69.0.tar.gz /tmp/uws.tar.gz
# The archive has a binary for every platform, and only this one's is kept.
RUN mkdir /app/node_modules/uWebSockets.js && cd /app/node_modules/uWebSockets.js \
  && tar -xzf /tmp/uws.tar.gz --strip-components=1 \
  && find . -name '*.node' ! -name "$(node -p '`uws_linux_${process.arch}_${process.versions.modules}.node`')" -delete \
  && node -e 'require("./uws.js").App()'

FROM node:24-trixie-slim
COPY --from=build /app /app
RUN ln -s /app/dist/cli/main.js /usr/local/bin/tidings && install -d -o node -g node /data /attachments
# `node`, by number, so that Kubernetes can see that it is not root.
USER 1000:1000
# With a larger young generation, messages in flight are copied less often by the garbage collector.
ENV NODE_OPTIONS=--max-semi-space-size=64
ENV NODE_ENV=production TIDINGS_HOST=0.0.0.0 TIDINGS_DATA_DIR=/data UWS_HTTP_MAX_HEADERS_SIZE=16384
EXPOSE 7700 7701
ENTRYPOINT ["tidings"]
CMD ["standalone"]

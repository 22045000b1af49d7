# The full image has the compiler that better-sqlite3 needs where it has no prebuilt binary.
FROM node:22-bookworm AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts && npm rebuild better-sqlite3
COPY . .
# Packing builds, and leaves exactly the files that the npm package has.
RUN npm pack && tar -xzf hooklog-*.tgz \
  && npm prune --omit=dev --ignore-scripts && mv node_modules docker package/ \
  && chmod +x package/dist/services/cli/main.js

FROM node:22-bookworm-slim
# A new volume takes its owner from the folder that it is mounted on.
RUN install -d -o node -g node -m 700 /var/lib/hooklog \
    /secrets/sources /secrets/store /secrets/admin /secrets/encryption \
  && ln -s /app/dist/services/cli/main.js /usr/local/bin/hooklog
COPY --from=build /src/package /app
WORKDIR /app
ENV NODE_ENV=production \
  HOOKLOG_DATA_DIR=/var/lib/hooklog \
  HOOKLOG_INGEST_LISTEN=0.0.0.0:8080 \
  HOOKLOG_ADMIN_LISTEN=0.0.0.0:8081
# The user "node", by number, so that Kubernetes can check runAsNonRoot.
USER 1000:1000
EXPOSE 8080 8081
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["node", "/app/docker/health.js"]
ENTRYPOINT ["hooklog"]
CMD ["start"]

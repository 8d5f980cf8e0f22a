# The image that `npm run image` makes, for those who have Docker. From the repository's root:
#   docker buildx build -f deploy/image/Dockerfile --platform linux/amd64,linux/arm64 -t stepwarden:dev .
# Each platform is built as itself, since the executable embeds the Bun that compiles it.
FROM oven/bun:1.5.0-slim AS build
WORKDIR /src
COPY package.json bun.lock bunfig.toml tsconfig.json ./
RUN bun install --frozen-lockfile --production --ignore-scripts
COPY agent agent
COPY proto proto
COPY scripts scripts
RUN bun scripts/build.ts && bun scripts/image/root.ts dist/stepwarden /image

FROM scratch
COPY --from=build /image /
ENV PATH=/usr/local/bin:/usr/bin:/bin
# The optimising compiler takes 10 MiB on a busy node, and saves only 4 millicores.
ENV BUN_JSC_useDFGJIT=0
ENTRYPOINT ["/usr/local/bin/stepwarden"]
CMD ["run"]

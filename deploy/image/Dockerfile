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
# The agent mostly waits, so compiled code takes more memory than it saves time. These switch off the optimising
# compiler, and leave the other one only the code that runs very often.
ENV BUN_JSC_useDFGJIT=0
ENV BUN_JSC_thresholdForJITAfterWarmUp=100000
ENV BUN_JSC_thresholdForJITSoon=100000
ENTRYPOINT ["/usr/local/bin/stepwarden"]
CMD ["run"]

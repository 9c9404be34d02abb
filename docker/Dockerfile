# Build from the repository's root: docker build -f docker/Dockerfile -t tidemark .
FROM node:24-slim AS build
WORKDIR /opt/tidemark
COPY package.json package-lock.json ./
RUN npm ci --include=dev --ignore-scripts --no-audit --no-fund
COPY tsconfig.json tsconfig.build.json ./
COPY scripts scripts
COPY libs libs
COPY apps apps
COPY examples examples
RUN npm run build && npm prune --omit=dev --ignore-scripts --no-audit --no-fund

FROM node:24-slim
ENV NODE_ENV=production
COPY --from=build /opt/tidemark/package.json /opt/tidemark/package.json
COPY --from=build /opt/tidemark/node_modules /opt/tidemark/node_modules
COPY --from=build /opt/tidemark/dist /opt/tidemark/dist
COPY starter /opt/tidemark/starter
# Node looks in /node_modules last, so an agent in any folder can import tidemark/agent.
RUN mkdir /node_modules \
  && ln -s /opt/tidemark /node_modules/tidemark \
  && ln -s /opt/tidemark/dist/apps/cli/src/main.js /usr/local/bin/tidemark
# The base image's `node` user, by number, which Kubernetes needs for runAsNonRoot.
USER 1000:1000
WORKDIR /home/node
# The flags keep a role fast after a quiet spell: see "Node's flags" in docs/deployment.md.
ENTRYPOINT ["node", "--min-semi-space-size=16", "--no-memory-reducer", "/usr/local/bin/tidemark"]
CMD ["--help"]

# The same image as `make image`: the static binary and the public root certificates.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETARCH
ARG VERSION=v0.0.0-dev
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN tools/dist rootfs "$VERSION" "$TARGETARCH"

FROM scratch
COPY --from=build /src/dist/rootfs /
USER 65532:65532
ENTRYPOINT ["/rouse"]

# Publishes what `npm run release` builds. CONTRIBUTING.md lists the variable and the secrets that it needs.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  IMAGE: ${{ vars.IMAGE_REPOSITORY }}

jobs:
  build:
    runs-on: ubuntu-24.04
    # Debian's apt sources have the C library for both architectures, and Ubuntu's do not.
    container: node:22-bookworm
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check the tag and the settings
        run: |
          version=$(node --print 'require("./package.json").version')
          [ "$GITHUB_REF_NAME" = "v$version" ] || { echo "::error::package.json has version $version"; exit 1; }
          echo "$IMAGE" | grep -Eq '^[^/]*[.:][^/]*/.' ||
            { echo "::error::Set the variable IMAGE_REPOSITORY, with the registry's host"; exit 1; }
      - uses: azure/setup-helm@v4
      - run: npm run lint && npm run typecheck
      - run: npm run release -- --image="$IMAGE" --url="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: dist/release
          if-no-files-found: error

  # Every platform is compiled on one machine, so each must be seen to start on its own.
  start:
    needs: build
    strategy:
      matrix:
        include:
          - { platform: linux-amd64, runner: ubuntu-24.04 }
          - { platform: linux-arm64, runner: ubuntu-24.04-arm }
          - { platform: darwin-amd64, runner: macos-15-intel }
          - { platform: darwin-arm64, runner: macos-15 }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: release
      - run: tar -xzf stepwarden-*-${{ matrix.platform }}.tar.gz && ./stepwarden --version
      - name: Start the image
        if: runner.os == 'Linux'
        env:
          PLATFORM: ${{ matrix.platform }}
        run: |
          docker load --input stepwarden-image-*-"${PLATFORM#linux-}".tar
          docker run --rm "$IMAGE:${GITHUB_REF_NAME#v}" --version

  # Only this job sees the credentials, and it runs none of the project's code or dependencies.
  publish:
    needs: start
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: release
      - run: sha256sum --check SHA256SUMS
      - name: Push both images under one tag
        env:
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          version=${GITHUB_REF_NAME#v}
          docker login "${IMAGE%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_PASSWORD"
          for arch in amd64 arm64; do
            docker load --input "stepwarden-image-$version-$arch.tar"
            docker tag "$IMAGE:$version" "$IMAGE:$version-$arch"
            docker push "$IMAGE:$version-$arch"
          done
          docker buildx imagetools create --tag "$IMAGE:$version" "$IMAGE:$version-amd64" "$IMAGE:$version-arm64"
      - name: Create the GitHub release
        env:
          GH_TOKEN: ${{ github.token }}
        run: >-
          gh release create "$GITHUB_REF_NAME" ./* --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes
          --prerelease=${{ contains(github.ref_name, '-') }}

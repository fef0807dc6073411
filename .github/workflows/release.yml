# A tag such as v0.1.0 publishes a release. A run by hand only builds and tries everything.
name: release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions: {}
jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - if: github.ref_type == 'tag'
        run: scripts/release check-tag "$GITHUB_REF_NAME"
      - if: runner.os == 'Linux'
        run: scripts/action prepare
      - run: scripts/release build "$RUNNER_TEMP/toolcanary"
      - run: scripts/release pack "$RUNNER_TEMP/toolcanary" dist
      - run: scripts/release try dist
      - name: Keep only one copy of the npm launcher
        if: runner.os != 'Linux' || runner.arch != 'X64'
        run: rm dist/npm/toolcanary-[0-9]*.tgz
      - uses: actions/upload-artifact@v7
        with:
          name: dist-${{ matrix.runner }}
          path: dist
          if-no-files-found: error
      - if: runner.os == 'Linux'
        run: |
          scripts/release image dist
          scripts/release try-image
          docker save --output "$RUNNER_ARCH.tar" toolcanary
      - if: runner.os == 'Linux'
        uses: actions/upload-artifact@v7
        with:
          name: image-${{ runner.arch }}
          path: ${{ runner.arch }}.tar
          if-no-files-found: error

  # PyPI and npm trust this workflow in the environment `release`, so no token is stored.
  pypi:
    if: github.event_name == 'push'
    needs: build
    runs-on: ubuntu-latest
    environment: release
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          pattern: dist-*
          path: dist
          merge-multiple: true
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: dist/pypi
          skip-existing: true

  npm:
    if: github.event_name == 'push'
    needs: build
    runs-on: ubuntu-latest
    environment: release
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # Trusted publishing takes npm 11.5.1 or later, which comes with this Node.
      - uses: actions/setup-node@v6
        with:
          node-version: 24
          package-manager-cache: false
      - uses: actions/download-artifact@v8
        with:
          pattern: dist-*
          path: dist
          merge-multiple: true
      - run: scripts/release publish-npm dist/npm

  image:
    if: github.event_name == 'push'
    needs: build
    runs-on: ubuntu-latest
    environment: release
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          pattern: image-*
          path: images
          merge-multiple: true
      - run: docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
        env:
          GH_TOKEN: ${{ github.token }}
      - run: scripts/release push-image images

  archives:
    if: github.event_name == 'push'
    needs: build
    runs-on: ubuntu-latest
    environment: release
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          pattern: dist-*
          path: dist
          merge-multiple: true
      - run: scripts/release checksums dist
      - run: scripts/release publish-archives dist
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}

# Builds a tag's source archive and wheels, and keeps them with the run. It publishes nothing.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: scripts/build-release.sh dist
        shell: bash -el {0}
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: dist

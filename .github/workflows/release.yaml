# Publishes a tag such as v0.2.0. It needs the variables REGISTRY (a host and a path) and REGISTRY_USER,
# and the secrets REGISTRY_TOKEN, NPM_TOKEN and PYPI_TOKEN.
name: release
on:
  push:
    tags: ["v*"]

permissions:
  contents: write

jobs:
  build:
    runs-on: ubuntu-latest
    container: debian:12
    steps:
      - run: apt-get update && apt-get install -y git make
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: {node-version: 20}
      - uses: azure/setup-helm@v4
      - run: make test
      - run: make release TAG="$GITHUB_REF_NAME"
      - uses: actions/upload-artifact@v4
        with: {name: packages, path: build/packages}

  publish:
    needs: build
    runs-on: ubuntu-latest
    env:
      REGISTRY: ${{ vars.REGISTRY }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: {name: packages, path: packages}
      - name: The image and the chart
        env:
          USER_NAME: ${{ vars.REGISTRY_USER }}
          TOKEN: ${{ secrets.REGISTRY_TOKEN }}
        run: |
          docker login "${REGISTRY%%/*}" --username "$USER_NAME" --password-stdin <<<"$TOKEN"
          make image IMAGE="$REGISTRY/weir:${GITHUB_REF_NAME#v}"
          docker push "$REGISTRY/weir:${GITHUB_REF_NAME#v}"
          helm push "packages/weir-${GITHUB_REF_NAME#v}.tgz" "oci://$REGISTRY/charts"
      - name: The Python packages
        env:
          TWINE_USERNAME: __token__
          TWINE_PASSWORD: ${{ secrets.PYPI_TOKEN }}
        run: pipx run twine upload packages/*.whl packages/weir[-_]sdk-*.tar.gz
      - name: The TypeScript package
        env:
          TOKEN: ${{ secrets.NPM_TOKEN }}
        run: |
          npm config set "$(npm config get registry | cut -d: -f2-):_authToken" "$TOKEN"
          npm publish ./packages/weir-sdk-*.tgz
      - name: The archive and the Debian packages
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --generate-notes packages/*

# Builds and tries the three installers. docs/building.md lists the secrets for signing.
name: Installers

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  version:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag names this version
        if: github.ref_type == 'tag'
        run: grep -F "__version__ = \"${GITHUB_REF_NAME#v}\"" viewer/version.py

  deb:
    needs: version
    runs-on: ubuntu-latest
    timeout-minutes: 45
    # The package runs on systems as new as the one that built it. The smoke test mounts.
    container: { image: "debian:12", options: --privileged }
    steps:
      - uses: actions/checkout@v4
      - run: packaging/build deb
      - run: packaging/smoke-test deb
      - uses: actions/upload-artifact@v4
        with:
          name: tracemend-deb
          path: dist/*
          if-no-files-found: error

  desktop:
    needs: version
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: windows, runner: windows-latest }
          - { target: macos, runner: macos-latest }
    name: ${{ matrix.target }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python -m pip install uv

      - name: Prepare Windows
        if: matrix.target == 'windows'
        env:
          CERTIFICATE: ${{ secrets.WINDOWS_CERTIFICATE }}
        run: |
          [ -d "/c/Program Files (x86)/NSIS" ] || choco install nsis --yes --no-progress
          [ -n "$CERTIFICATE" ] || exit 0
          base64 --decode <<<"$CERTIFICATE" >"$RUNNER_TEMP/certificate.pfx"
          echo "WINDOWS_CERTIFICATE_FILE=$RUNNER_TEMP/certificate.pfx" >>"$GITHUB_ENV"

      - name: Prepare macOS
        if: matrix.target == 'macos'
        env:
          CERTIFICATE: ${{ secrets.MACOS_CERTIFICATE }}
          PASSWORD: ${{ secrets.MACOS_CERTIFICATE_PASSWORD }}
        run: |
          [ -n "$CERTIFICATE" ] || exit 0
          cd "$RUNNER_TEMP"
          keychain=$PWD/signing.keychain-db key=$(uuidgen)
          base64 --decode <<<"$CERTIFICATE" >certificate.p12
          security create-keychain -p "$key" "$keychain"
          security set-keychain-settings "$keychain"
          security unlock-keychain -p "$key" "$keychain"
          security import certificate.p12 -k "$keychain" -P "$PASSWORD" -T /usr/bin/codesign
          security set-key-partition-list -S apple-tool:,apple: -k "$key" "$keychain" >/dev/null
          security list-keychains -d user -s "$keychain"
          echo "MACOS_SIGNING_IDENTITY=Developer ID Application" >>"$GITHUB_ENV"

      - name: Build
        env:
          WINDOWS_CERTIFICATE_PASSWORD: ${{ secrets.WINDOWS_CERTIFICATE_PASSWORD }}
          WINDOWS_TIMESTAMP_URL: ${{ vars.WINDOWS_TIMESTAMP_URL }}
          APPLE_ID: ${{ secrets.APPLE_ID }}
          APPLE_TEAM_ID: ${{ secrets.APPLE_TEAM_ID }}
          APPLE_APP_PASSWORD: ${{ secrets.APPLE_APP_PASSWORD }}
        run: packaging/build ${{ matrix.target }}

      - run: packaging/smoke-test ${{ matrix.target }}
      - uses: actions/upload-artifact@v4
        with:
          name: tracemend-${{ matrix.target }}
          path: dist/*
          if-no-files-found: error

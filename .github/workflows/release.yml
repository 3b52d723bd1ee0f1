name: Release

on:
  push:
    tags: ['v*']

permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yml

  release:
    needs: ci
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: '24'
          package-manager-cache: false
      - name: Check that the tag names the package's version
        run: |
          version=$(node --print 'require("./package.json").version')
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but package.json says $version"
            exit 1
          fi
      - run: npm ci
      - run: npm run build
      - run: npm pack --pack-destination dist
      - run: sha256sum runners.zip > runners.zip.sha256
        working-directory: dist
      - name: Publish the zip, its checksum and the package
        run:
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/runners.zip dist/runners.zip.sha256
          dist/*.tgz
        env:
          GH_TOKEN: ${{ github.token }}

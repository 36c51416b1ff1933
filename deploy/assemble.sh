#!/bin/sh
# Builds the checkout that it is run in, and puts what the image needs into the new folder $1.
set -eu
npm ci --ignore-scripts
npm run build
mkdir "$1"
tar -xzf "$(npm pack --silent --ignore-scripts)" -C "$1" --strip-components=1
cp package-lock.json "$1"
cd "$1"
npm ci --ignore-scripts --omit=dev
# The image has the official uWebSockets.js in its place.
rm -r node_modules/@trufflesuite

#!/bin/sh
# Unpacks Debian's arm64 builds of the libraries that Ridgeline links with into the given folder.
# apt keeps its state there too, so the system gains no second architecture.
set -eu

mkdir -p "$1/apt/lists/partial"
cd "$1/apt"
set -- -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "APT::Sandbox::User=$(id -un)" \
  -o "Dir::State::lists=$PWD/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$PWD"
apt-get "$@" update
apt-get "$@" download libcpuinfo0 libcpuinfo-dev libfmt9 libfmt-dev libgtest-dev libgmock-dev
for package in ./*.deb; do
  dpkg-deb --extract "$package" ..
done

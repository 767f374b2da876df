#!/usr/bin/env bash
# Copies a chart's folder to .charts/HASH in the working folder, and prints that path.
# Pulumi upgrades when the path changes and at no other time. So the path has to follow the contents, and nothing else.
set -euo pipefail
chart=${1:?usage: copy-chart.sh CHART}

hash=$(cd "$chart" && find -L . -type f -print0 | LC_ALL=C sort -z | xargs -0 sha256sum | sha256sum)
copy=.charts/${hash:0:16}
rm -rf "$copy"
mkdir -p .charts
cp -RL "$chart" "$copy"
echo "$copy"

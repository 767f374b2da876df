#!/usr/bin/env bash
# Draws docs/report.svg anew, from what the plugin prints on a throwaway API server. A test keeps it up to date.
set -euo pipefail
NOCHANGE_REDRAW=true HELMS=4 "$(dirname "$0")/test.sh" the_picture

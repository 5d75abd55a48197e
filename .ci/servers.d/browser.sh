# shellcheck shell=bash disable=SC2154 # .ci/servers sets the variables

# Flow starts the server and the browser itself, so they need only be on PATH.
start_browser() {
  from_debian chromium
  install node from_conda nodejs=22
  install playwright from_npm @playwright/mcp@0.0.86
  export PLAYWRIGHT_MODULES=$cache/playwright/node_modules
}

# shellcheck shell=bash disable=SC2154 # .ci/servers sets the variables

# The browser and the driver for the page's tests. The page and those tests are linted and type-checked here.
start_page() {
  install node from_conda nodejs=22
  from_debian chromium
  (cd tests/servers/page && npm ci --silent --prefer-offline --no-audit --no-fund --ignore-scripts && npm run --silent lint)
}

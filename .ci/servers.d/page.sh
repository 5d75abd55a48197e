# shellcheck shell=bash disable=SC2154 # .ci/servers sets the variables

# The browser and the driver for the page's tests. The page, those tests and the benchmarks' model are linted and
# type-checked here.
start_page() {
  install node from_conda nodejs=22
  from_debian chromium
  (cd tests/servers/page && npm ci --silent --prefer-offline --no-audit --no-fund --ignore-scripts && npm run --silent lint)
  local tools=tests/servers/page/node_modules
  "$tools/.bin/biome" ci --error-on-warnings --indent-style space --line-width 120 benches/peers/mock.mjs
  "$tools/.bin/tsc" --noEmit --allowJs --checkJs --strict --skipLibCheck --module nodenext --target es2023 \
    --typeRoots "$tools/@types" --types node benches/peers/mock.mjs
}

# shellcheck shell=bash disable=SC2154 # .ci/servers sets the variables

# The clients that try `flow serve`. Each test starts its own server.
start_service() {
  install service from_pypi --no-compile schemathesis==4.32.5 hypothesis==6.178.0 mcp==2.4.1
  export SCHEMATHESIS=$cache/service/bin/schemathesis MCP_PYTHON=$cache/service/bin/python
}

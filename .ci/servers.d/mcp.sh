# shellcheck shell=bash disable=SC2154 # .ci/servers sets the variables

start_mcp() {
  install node from_conda nodejs=22
  install mcp from_npm @modelcontextprotocol/{server-everything@2026.8.31,server-filesystem@2026.8.31,conformance@0.2.0-alpha.12}
  install mcp-python from_pypi mcp-server-time==2026.10.19 mcp==2.4.1
  # These packages listen on every interface and have no setting for it, so Node is made to bind to loopback.
  export NODE_OPTIONS="--import=\"data:text/javascript,import { Server } from 'node:net'; \
    const bind = Server.prototype._listen2; Server.prototype._listen2 = function (address, port, family, ...rest) { \
    return bind.call(this, '127.0.0.1', port, 4, ...rest) }\""
  local port
  port=$(free_port)
  export EVERYTHING_URL=http://127.0.0.1:$port/mcp
  start everything "$port" env PORT="$port" mcp-server-everything streamableHttp
}

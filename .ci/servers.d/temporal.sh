# shellcheck shell=bash disable=SC2154 # .ci/servers sets the variables

# temporal_server NAME SETTING…: sets `port` and `metrics_port`.
temporal_server() {
  local name=$1 setting settings=()
  for setting in "${@:2}"; do settings+=(--dynamic-config-value "$setting"); done
  port=$(free_port) metrics_port=$(free_port)
  start "$name" "$port" env TEMPORAL_VERSION_CHECK_DISABLED=1 temporal server start-dev --headless --ip 127.0.0.1 \
    --port "$port" --metrics-port "$metrics_port" --namespace other --namespace counted --log-level error "${settings[@]}"
  for _ in {1..100}; do
    temporal workflow list --address "127.0.0.1:$port" --namespace other &>/dev/null && return
    sleep 0.2
  done
  return 1
}

s3_server() {
  local port
  port=$(free_port)
  mkdir -p "$scratch/s3/flows"
  export S3_KEY=only-for-these-tests S3_FOLDER=$scratch/s3/flows S3_URL=http://127.0.0.1:$port
  start s3 "$port" rclone serve s3 "$scratch/s3" --addr "127.0.0.1:$port" --auth-key "flow,$S3_KEY" --config ""
}

# The development server has no TLS and takes any key, so nginx stands before it and wants a certificate and a key.
temporal_proxy() {
  local port name key=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2)
  port=$(free_port)
  export PROXY_FOLDER=$scratch/proxy PROXY_URL=127.0.0.1:$port PROXY_KEY=only-for-these-tests
  mkdir -p "$PROXY_FOLDER"
  openssl req -x509 "${key[@]}" -subj /CN=root -keyout "$PROXY_FOLDER/root.key" -out "$PROXY_FOLDER/root.pem" 2>/dev/null
  for name in server client; do
    openssl req -x509 "${key[@]}" -subj "/CN=$name" -CA "$PROXY_FOLDER/root.pem" -CAkey "$PROXY_FOLDER/root.key" \
      -addext "subjectAltName=DNS:$name.test" -addext basicConstraints=CA:FALSE \
      -keyout "$PROXY_FOLDER/$name.key" -out "$PROXY_FOLDER/$name.pem" 2>/dev/null
  done
  cat >"$PROXY_FOLDER/nginx.conf" <<END
daemon off; master_process off; user $(id -un) $(id -gn); pid nginx.pid; events {}
http {
  access_log off;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server {
    listen $PROXY_URL ssl; http2 on;
    ssl_certificate server.pem; ssl_certificate_key server.key;
    ssl_client_certificate root.pem; ssl_verify_client on;
    location / {
      if (\$http_authorization != "Bearer $PROXY_KEY") { add_header grpc-status 16; add_header grpc-message refused; return 204; }
      grpc_pass $TEMPORAL_URL;
    }
  }
}
END
  start proxy "$port" nginx -p "$PROXY_FOLDER" -c nginx.conf -e stderr
}

start_temporal() {
  # A database in tests/fixtures is of this version.
  install temporal from_conda temporalio-cli=1.7 rclone nginx
  # shellcheck source=/dev/null
  source .ci/servers.d/browser.sh && start_browser
  local port metrics_port
  temporal_server temporal
  export TEMPORAL_URL=127.0.0.1:$port TEMPORAL_METRICS_URL=127.0.0.1:$metrics_port
  # It ends a workflow whose history is longer than a few dozen calls.
  temporal_server temporal-small limit.historyCount.suggestContinueAsNew=50 limit.historyCount.error=300
  export TEMPORAL_SMALL_URL=127.0.0.1:$port
  s3_server
  temporal_proxy
}

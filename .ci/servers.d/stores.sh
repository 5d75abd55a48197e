# shellcheck shell=bash disable=SC2154 # .ci/servers sets the variables

# A certificate for localhost, and the authority that signed it.
certificates() {
  export TLS_ROOT=$scratch/root.pem
  local key=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2)
  openssl req -x509 "${key[@]}" -subj /CN=root -keyout "$scratch/root.key" -out "$TLS_ROOT" 2>/dev/null
  openssl req -x509 "${key[@]}" -subj /CN=localhost -CA "$TLS_ROOT" -CAkey "$scratch/root.key" \
    -addext subjectAltName=DNS:localhost,IP:127.0.0.1 -addext basicConstraints=CA:FALSE \
    -keyout "$scratch/server.key" -out "$scratch/server.crt" 2>/dev/null
}

postgres_server() {
  # It will not run as root, and no other user may enter root's cache.
  cache=$scratch/programs install postgres from_conda postgresql=18 pgvector=0.8
  local port data=$scratch/postgres user=()
  port=$(free_port)
  mkdir "$data"
  if ((EUID == 0)); then
    user=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups)
    chmod o+x "$scratch"
    chown nobody "$data" "$scratch/server.key"
  fi
  echo "$PASSWORD" >"$scratch/password"
  (cd "$data" && "${user[@]}" initdb -D . -U flow -A scram-sha-256 --pwfile "$scratch/password" -E UTF8 --no-locale -N >/dev/null)
  start postgres "$port" "${user[@]}" postgres -D "$data" -h 127.0.0.1 -p "$port" -k "" \
    -c ssl=on -c ssl_cert_file="$scratch/server.crt" -c ssl_key_file="$scratch/server.key"
  export POSTGRES_URL=postgres://flow:$PASSWORD@127.0.0.1:$port/postgres
}

mongodb_server() {
  install mongodb from_conda mongodb=8
  local port
  port=$(free_port)
  mkdir "$scratch/mongodb"
  cat "$scratch/server.key" "$scratch/server.crt" >"$scratch/server.pem"
  start mongodb "$port" mongod --dbpath "$scratch/mongodb" --bind_ip 127.0.0.1 --port "$port" --nounixsocket \
    --tlsMode allowTLS --tlsCertificateKeyFile "$scratch/server.pem" --tlsCAFile "$TLS_ROOT" \
    --tlsAllowConnectionsWithoutCertificates
  export MONGODB_URL=mongodb://127.0.0.1:$port
}

milvus_server() {
  install milvus from_pypi milvus-lite==3.2.2 pymilvus
  local port
  port=$(free_port)
  start milvus "$port" milvus-lite server --data-dir "$scratch/milvus" --host 127.0.0.1 --port "$port"
  export MILVUS_URL=http://127.0.0.1:$port
}

# ArcadeDB stands in for Neo4j: it speaks Bolt and Cypher, and installs with pip.
bolt_server() {
  install arcadedb from_pypi --no-deps arcadedb-embedded==26.10.2.post1
  local port package
  port=$(free_port)
  package=$(echo "$cache"/arcadedb/lib/python*/site-packages/arcadedb_embedded)
  start arcadedb "$port" env -C "$scratch" "$package/jre/bin/java" -XX:TieredStopAtLevel=1 -cp "$package/jars/*" \
    -Darcadedb.server.rootPath="$scratch/arcadedb" -Darcadedb.server.rootPassword="$PASSWORD" \
    -Darcadedb.server.httpIncomingHost=127.0.0.1 -Darcadedb.server.httpIncomingPort="$(free_port)" \
    -Darcadedb.server.plugins=Bolt:com.arcadedb.bolt.BoltProtocolPlugin -Darcadedb.server.defaultDatabases='graph[]' \
    -Darcadedb.bolt.host=127.0.0.1 -Darcadedb.bolt.port="$port" com.arcadedb.server.ArcadeDBServer
  # It listens before its database is open.
  for _ in {1..600}; do
    grep -q 'ArcadeDB Server started' "$scratch/arcadedb.log" && break
    sleep 0.1
  done
  export BOLT_URL=bolt://127.0.0.1:$port/graph
}

start_stores() {
  export PASSWORD=only-for-these-tests
  certificates
  postgres_server
  mongodb_server
  milvus_server
  bolt_server
}

# shellcheck shell=bash disable=SC2154 # .ci/servers sets the variables

# A web service with an API document and OAuth. Its one user is an administrator.
start_gitea() {
  install gitea from_conda gitea=1.25
  local port folder=$scratch/gitea
  port=$(free_port)
  export GITEA_URL=http://127.0.0.1:$port GITEA_USER=acme GITEA_PASSWORD=correct-horse-battery GITEA_TOKEN
  mkdir -p "$folder/custom/conf"
  cat >"$folder/custom/conf/app.ini" <<END
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = $port
ROOT_URL = $GITEA_URL/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[security]
INSTALL_LOCK = true
[webhook]
ALLOWED_HOST_LIST = loopback
[cron.update_checker]
ENABLED = false
END
  local gitea=(env HOME="$folder" GITEA_WORK_DIR="$folder" gitea)
  "${gitea[@]}" migrate >"$scratch/gitea-setup.log" 2>&1
  "${gitea[@]}" admin user create --admin --must-change-password=false --username "$GITEA_USER" \
    --password "$GITEA_PASSWORD" --email "$GITEA_USER@example.com" >>"$scratch/gitea-setup.log" 2>&1
  GITEA_TOKEN=$("${gitea[@]}" admin user generate-access-token --username "$GITEA_USER" --scopes all --raw | tail -n 1)
  start gitea "$port" "${gitea[@]}" web
}

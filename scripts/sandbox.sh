# shellcheck shell=bash
# Sourced by the other scripts: pinned tools, and a throwaway API server on loopback.
# Nothing here reads or writes the user's kubeconfig or Helm folders.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target}
tools=${NOCHANGE_TOOLS:-$CARGO_TARGET_DIR/tools}
servers=()

fail() {
  echo "$(basename "$0"): $1" >&2
  exit 1
}

# use_tools NAME PACKAGE...: puts the packages on PATH, and fetches them from conda-forge the first time.
use_tools() {
  local prefix=$tools/$1 installer
  shift
  if [[ $(cat "$prefix/.packages" 2>/dev/null) != "$*" ]]; then
    installer=$(command -v micromamba || command -v mamba || command -v conda) ||
      fail "micromamba, mamba or conda is needed to fetch $*"
    echo "Fetching $*" >&2
    rm -rf "$prefix"
    "$installer" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
    echo "$*" >"$prefix/.packages"
  fi
  PATH=$prefix/bin:$PATH
}

use_helm() {
  case $1 in
    3.14) use_tools helm-3.14 kubernetes-helm=3.14.4 ;;
    3) use_tools helm-3 kubernetes-helm=3.19.0 ;;
    4) use_tools helm-4 kubernetes-helm=4.2.0 ;;
    *) fail "no Helm $1 is pinned: choose 3.14, 3 or 4" ;;
  esac
}

# A Helm that refuses some charts under any post-renderer. It is named in a variable, and stays off PATH.
use_faulty_helm() {
  (use_tools helm-4.1.1 kubernetes-helm=4.1.1)
  export NOCHANGE_HELM_4_1_1=$tools/helm-4.1.1/bin/helm
}

use_helmfile() { use_tools helmfile helmfile=1.5.2 jq; }

use_kustomize() { use_tools kustomize kustomize=5.8.1; }

use_flux() { use_tools flux flux=2.8.8; }

# OpenTofu with two versions of its Helm provider, and Ansible.
use_embedders() {
  use_tools provider-2 terraform-provider-helm=2.17.0
  use_tools embedders opentofu=1.11.5 terraform-provider-helm=3.1.2 python=3.12 pip
  local prefix=$tools/embedders
  export NOCHANGE_EMBEDDERS=$prefix
  [[ -x $prefix/bin/ansible-playbook ]] ||
    "$prefix/bin/pip" install --quiet --no-compile --root-user-action=ignore ansible==14.5.0 >&2
}

# An OCI registry for charts.
use_registry() {
  PATH=$tools/registry/bin:$PATH
  command -v docker-registry >/dev/null || unpack_debian_package docker-registry "$tools/registry"
}

# unpack_debian_package NAME PREFIX: puts its programs into PREFIX/bin. It needs no root, and installs nothing.
unpack_debian_package() (
  command -v apt-get >/dev/null || fail "$1 is needed on PATH"
  mkdir -p "$2/apt/lists/partial" "$2/bin"
  cd "$2/apt" || exit
  local own_state=(-qq -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" -o APT::Sandbox::User="$(id -un)")
  apt-get "${own_state[@]}" update >&2 || true
  apt-get "${own_state[@]}" download "$1" >&2
  dpkg-deb --extract "$1"_*.deb unpacked
  cp unpacked/usr/bin/* "$2/bin"
)

# Makes the folder $sandbox, which holds all state and goes when the script ends.
enter_sandbox() {
  sandbox=$(mktemp -d)
  trap 'stop_cluster 0; rm -rf "$sandbox"' EXIT
  trap 'exit 130' INT TERM HUP
  unset "${!HELM_@}" "${!HELMFILE_@}"
  export KUBECONFIG=$sandbox/kubeconfig
  export HELM_CACHE_HOME=$sandbox/helm-cache HELM_CONFIG_HOME=$sandbox/helm HELM_DATA_HOME=$sandbox/helm
  export KUBECACHEDIR=$sandbox/kube-cache
}

# stop_cluster [KEPT]: ends all servers but the first KEPT.
stop_cluster() {
  local kept=${1:-0}
  ((${#servers[@]} > kept)) || return 0
  kill -KILL "${servers[@]:kept}" 2>/dev/null || true
  wait "${servers[@]:kept}" 2>/dev/null || true
  servers=("${servers[@]:0:kept}")
}

# An API server with no nodes and no controllers, in $KUBECONFIG. The context `admin` may do anything.
start_cluster() {
  use_tools cluster kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16 openssl
  local state=$KUBECONFIG.cluster others=${#servers[@]}
  # The ports are drawn at random, so a taken one costs another try.
  for _ in 1 2 3; do
    stop_cluster "$others"
    rm -rf "$state"
    mkdir "$state"
    launch_servers "$state" $((20000 + RANDOM % 12000))
    if await_servers "$state"; then return; fi
  done
  tail -n 5 "$state"/*.log >&2
  fail "the API server did not start"
}

# The controllers that turn a new pod template into a ReplicaSet or a ControllerRevision.
start_controllers() {
  kube-controller-manager --kubeconfig="$KUBECONFIG" --controllers=deployment,statefulset,daemonset \
    --leader-elect=false --secure-port=0 --kube-api-qps=200 >"$KUBECONFIG.cluster/controllers.log" 2>&1 &
  servers+=($!)
}

# Most tests write the status of workloads themselves, so the controllers get a cluster of their own.
start_cluster_with_controllers() {
  KUBECONFIG=$sandbox/with-controllers start_cluster
  KUBECONFIG=$sandbox/with-controllers start_controllers
}

launch_servers() {
  local state=$1 port=$2 token
  local store=http://127.0.0.1:$((port + 1))
  token=$(openssl rand -hex 24)
  echo "$token,admin,admin,system:masters" >"$state/users.csv"
  openssl genpkey -quiet -algorithm RSA -out "$state/accounts.key"

  etcd --data-dir="$state/data" --unsafe-no-fsync --listen-peer-urls="http://127.0.0.1:$((port + 2))" \
    --listen-client-urls="$store" --advertise-client-urls="$store" >"$state/etcd.log" 2>&1 &
  servers+=($!)
  kube-apiserver --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port="$port" \
    --etcd-servers="$store" --cert-dir="$state" --token-auth-file="$state/users.csv" --authorization-mode=RBAC \
    --service-account-issuer=https://sandbox.test --service-account-key-file="$state/accounts.key" \
    --service-account-signing-key-file="$state/accounts.key" --service-cluster-ip-range=10.0.0.0/16 \
    --disable-admission-plugins=ServiceAccount,ValidatingAdmissionWebhook,MutatingAdmissionWebhook \
    --endpoint-reconciler-type=none --allow-privileged >"$state/apiserver.log" 2>&1 &
  servers+=($!)

  rm -f "$KUBECONFIG"
  {
    kubectl config set-cluster sandbox --server="https://127.0.0.1:$port"
    kubectl config set clusters.sandbox.certificate-authority "$state/apiserver.crt"
    kubectl config set-credentials admin --token="$token"
    kubectl config set-context admin --cluster=sandbox --user=admin
    kubectl config use-context admin
  } >/dev/null
}

await_servers() {
  local deadline=$((SECONDS + 90))
  while ((SECONDS < deadline)) && kill -0 "${servers[@]: -2:1}" 2>/dev/null && kill -0 "${servers[@]: -1}" 2>/dev/null; do
    # The controllers give up on a server that is not ready within ten seconds.
    if grep -q 'Serving securely' "$1/apiserver.log" &&
      { kubectl get --raw /readyz --request-timeout=2s && kubectl get namespace default --request-timeout=2s; } >/dev/null 2>&1; then
      return 0
    fi
    sleep 0.3
  done
  return 1
}

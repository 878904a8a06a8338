#!/usr/bin/env bash
# The last step of the Kubeflow pipeline: kubeflow/deploy.sh ACCOUNT_FOLDER SECONDS DEPLOYMENT SERVICE
# Applies the two, given as JSON, in the pod's own namespace, and waits for the server to be ready.
set -euo pipefail
account=$1 patience=$2 deployment=$3 service=$4

fail() {
    echo "error: $1" >&2
    exit 1
}

[[ -r $account/token && -n ${KUBERNETES_SERVICE_HOST-} ]] || fail "this must run in a pod that has a service account"
host=$KUBERNETES_SERVICE_HOST port=${KUBERNETES_SERVICE_PORT:-443}
[[ $host != *:* ]] || host=[$host]
namespace=$(<"$account/namespace")
name=$(jq -r .metadata.name <<<"$deployment")
reply=$(mktemp)
trap 'rm -f "$reply"' EXIT

# The token is kept off the command line, which other processes can read.
request() {
    local path=$1 code
    shift
    code=$(curl --silent --show-error --globoff --noproxy '*' --max-time 30 --retry 4 --cacert "$account/ca.crt" \
        --header @- --output "$reply" --write-out '%{http_code}' "$@" \
        "https://$host:$port$path" <<<"Authorization: Bearer $(<"$account/token")") ||
        fail "the Kubernetes API cannot be reached"
    [[ $code != 403 ]] || fail "$(jq -r .message "$reply"); apply kubeflow/rbac.yaml in the namespace $namespace"
    [[ $code == 2* ]] || fail "$path: status $code: $(<"$reply")"
}

# A server-side apply creates or updates.
apply() {
    request "$1?fieldManager=trellis&force=true" --request PATCH \
        --header 'Content-Type: application/apply-patch+yaml' --data-raw "$2"
}

# Only pods of this version of the Deployment count.
is_ready() {
    jq -e '.status.observedGeneration >= .metadata.generation and
        ([.spec.replicas, (.status | .replicas, .updatedReplicas, .availableReplicas) | . // 0] | unique | length) == 1' "$reply" >/dev/null
}

path=/apis/apps/v1/namespaces/$namespace/deployments/$name
apply "/api/v1/namespaces/$namespace/services/$name" "$service"
apply "$path" "$deployment"
until is_ready; do
    ((SECONDS < patience)) || fail "the server was not ready within $patience s; see: kubectl -n $namespace describe pods -l app=$name"
    sleep 1
    request "$path"
done
echo "Serving at http://$name.$namespace.svc"
